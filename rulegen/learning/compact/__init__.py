"""The search for the first-match list with the best trade of errors against conditions."""
