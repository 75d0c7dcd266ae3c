import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "census.py"


def person(number, ending):
    education = ["Bachelors", "HS-grad", "Masters"][number % 3]
    age = 20 + number % 41
    income = ">50K" if education != "HS-grad" and age >= 35 else "<=50K"
    return (
        f"{age}, Private, 77516, {education}, 10, Divorced, ?, Husband, White, Male, 0, 0, 40, "
        f"Peru, {income}{ending}\n"
    )


def test_learns_from_files_laid_out_as_published(tmp_path):
    (tmp_path / "adult.data").write_text("".join(person(n, "") for n in range(300)) + "\n")
    tests = "".join(person(n, ".") for n in range(100))
    (tmp_path / "adult.test").write_text(f"|1x3 Cross validator\n{tests}\n")
    command = [sys.executable, "-m", "headrace", "run", EXAMPLE, tmp_path, "--steps", "60"]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    found = re.search(r"Accuracy ([\d.]+), AUC ([\d.]+) at step 60", finished.stdout)
    assert found, finished.stderr[-3000:]
    assert float(found[1]) > 0.9 and float(found[2]) > 0.95
