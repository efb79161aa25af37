"""The machinery that all readers of tables share: text, workbooks, columns and ids."""
