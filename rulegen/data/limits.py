"""The most that rulegen reads. Input beyond these is refused."""

MAX_COLUMNS = 20_000
MAX_CLASSES = 1_000
MAX_DISTINCT_VALUES = 1_000_000  # in a text column that is learned from
MAX_CELL_CHARACTERS = 100_000  # in a text column that is learned from or tested
MAX_LINE_BYTES = 4 * 2**20  # in a CSV or JSON Lines file
MAX_SHEET_CELLS = 50_000_000
MAX_WORKBOOK_BYTES = 2 * 2**30  # unpacked
