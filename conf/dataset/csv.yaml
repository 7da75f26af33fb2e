format: csv
