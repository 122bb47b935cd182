"""From bytes to cells: delimited text, workbooks and Parquet. Also the writing of results."""
