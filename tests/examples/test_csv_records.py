import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "csv_records.py"


def run(folder, *arguments):
    command = [sys.executable, "-m", "headrace", "run", EXAMPLE, "--folder", folder, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def test_learns_from_numbers_and_categories_in_a_spreadsheets_file(tmp_path):
    colours = ["red", "dark, green", "blue"]
    rows = [f'{n % 7}, "{colours[n % 3]}", {n % 7 > 3 or n % 3 == 1}' for n in range(200)]
    path = tmp_path / "rows.csv"
    path.write_bytes("\r\n".join(["size,colour,wanted", *rows, "", ""]).encode("utf-16"))
    assert "pass --skip 1" in run(tmp_path, path).stderr
    output = run(tmp_path, path, "--skip", "1", "--epochs", "40").stdout
    assert "Wrote 160 records" in output and "Trained for 200 steps" in output
    assert float(re.search(r"accuracy: ([\d.]+)% on 40 rows", output)[1]) > 90
