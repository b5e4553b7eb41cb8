import openpyxl
import pytest


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file whose name says nothing of its format."""

    def save(content):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def workbook(tmp_path):
    """Write a workbook with a sheet of rows for each keyword."""

    def save(**sheets):
        book = openpyxl.Workbook(write_only=True)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(path := tmp_path / "table.xlsx")
        return path

    return save
