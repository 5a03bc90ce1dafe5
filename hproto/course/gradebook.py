"""``hproto mark``: a folder's marks as two tables, with a row for each file and for each student."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from hproto._support.files import atomic, check_writable
from hproto._support.hashing import digest
from hproto._support.names import count_some
from hproto._support.spreadsheets import write_table
from hproto.course import CHAPTERS, CHECKS, misnamed
from hproto.course.handed_in import find_files, is_notebook, student_of
from hproto.course.marking import Marks, mark_notebook

LONGEST_LIMIT = 86_400
NOT_A_NOTEBOOK = "it is not an .ipynb or .py file, so it was not marked"
WAITING = "it has not been marked yet"


def students_file(out: Path) -> Path:
    """Where the students' table goes, beside the files' table."""
    return out.with_stem(f"{out.stem}-students")


def _seal(file: Path) -> Path:
    """The hidden file with the hash of a table as it was written."""
    return file.with_name(f".{file.name}.hash")


def _hash(file: Path) -> bytes:
    return digest(file.read_bytes()).encode()


def _refuse_if_edited(file: Path) -> None:
    if not file.exists() or not file.stat().st_size:
        return
    if not _seal(file).is_file() or _seal(file).read_bytes() != _hash(file):
        raise ValueError(
            f"{file} may hold grades entered by hand, so it is left as it is; give another --out, or move it"
        )


def _encodable(cell: Any) -> Any:
    return cell.encode(errors="backslashreplace").decode() if isinstance(cell, str) else cell


def _save(rows: list[dict[str, Any]], file: Path) -> None:
    cells = [list(map(_encodable, row.values())) for row in rows]
    table = pd.DataFrame(cells, columns=list(rows[0]), dtype=object)
    _refuse_if_edited(file)
    write_table(table, file)
    with atomic(_seal(file)) as partial:
        partial.write_bytes(_hash(file))


def _file_row(name: str, marks: Marks) -> dict[str, Any]:
    return {
        "notebook": name,
        "correct": sum(marks.passed.values()),
        **{
            exercise: int(marks.passed[exercise]) if exercise in marks.passed else None for exercise in CHECKS
        },
        "problems": "; ".join(marks.problems),
        "feedback": " | ".join(marks.feedback),
    }


def _student_row(student: str, files: dict[str, Marks], exercises: Sequence[str]) -> dict[str, Any]:
    best = {
        name: max((int(marks.passed[name]) for marks in files.values() if name in marks.passed), default=None)
        for name in exercises
    }
    unmarked = [name for name, marks in files.items() if not marks.passed]
    is_waiting = any(WAITING in marks.problems for marks in files.values())
    return {
        "student": student,
        "total": None if is_waiting else sum(filter(None, best.values())),
        "out_of": len(exercises),
        **best,
        "notes": "Not marked yet"
        if is_waiting
        else "".join(count_some("Files with no marked answer", unmarked)),
    }


def _assigned(marks: dict[Path, Marks], folder: Path) -> list[str]:
    """The exercises of each chapter that fills most of some file, or that half of the students answer.

    So one student who pastes in a function from another chapter changes nobody's ``out_of``.
    """
    answered = {file: found.passed.keys() for file, found in marks.items() if found.passed}
    main = [max(CHAPTERS, key=lambda chapter: len(names & chapter.keys())) for names in answered.values()]
    students = {student_of(file, folder) for file in answered}

    def is_common(chapter: Mapping[str, object]) -> bool:
        answering = {student_of(file, folder) for file, names in answered.items() if names & chapter.keys()}
        return 2 * len(answering) >= len(students) > 0

    return [name for chapter in CHAPTERS if chapter in main or is_common(chapter) for name in chapter]


def _save_tables(marks: dict[Path, Marks], folder: Path, out: Path, exercises: Sequence[str]) -> None:
    students: dict[str, dict[str, Marks]] = defaultdict(dict)
    rows = []
    for file, found in marks.items():
        name = file.relative_to(folder).as_posix()
        students[student_of(file, folder)][name] = found
        rows.append(_file_row(name, found))
    _save(rows, out)
    _save([_student_row(*student, exercises) for student in students.items()], students_file(out))


def _check_arguments(folder: Path, out: Path, seconds: float, exercises: Sequence[str]) -> None:
    if not 0 < seconds <= LONGEST_LIMIT:
        raise ValueError(
            f"the time limit is {seconds:g}; give more than 0 and at most {LONGEST_LIMIT} seconds"
        )
    if out.is_dir() or out.suffix.lower() not in (".csv", ".xlsx"):
        raise ValueError(f"--out is {out}; give a file whose name ends in .csv or .xlsx")
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; give the one that holds the notebooks")
    for name in exercises:
        if name not in CHECKS:
            raise ValueError(misnamed(name))
    for table in (out, students_file(out)):
        check_writable(table)
        _refuse_if_edited(table)


def mark_folder(
    folder: Path,
    out: Path,
    seconds: float,
    progress: Callable[[str], object] = print,
    exercises: Sequence[str] = (),
) -> None:
    """Mark each notebook under ``folder``. **This runs the students' code.**

    The tables are written again after each notebook, so an interruption keeps the marks so far.

    Args:
        folder: What was handed in.
        out: The table of files. The table of students goes to :func:`students_file`.
        seconds: The time limit of each statement.
        progress: Gets a line for each notebook.
        exercises: The functions that count for a student's total. By default, those of the chapters
            that were handed in.

    Raises:
        ValueError: If an argument cannot be used, or a table holds anything that was not written here.
    """
    _check_arguments(folder, out, seconds, exercises)
    tables = (out.resolve(), students_file(out).resolve())
    files = [file for file in find_files(folder) if file.resolve() not in tables]
    notebooks = list(filter(is_notebook, files))
    if not notebooks:
        raise ValueError(f"{folder} holds no .ipynb file and no .py file; unpack any archives first")
    marks = {file: Marks(problems=[WAITING if file in notebooks else NOT_A_NOTEBOOK]) for file in files}
    for file in notebooks:
        marks[file] = mark_notebook(file, seconds)
        counted = list(dict.fromkeys(exercises)) or _assigned(marks, folder)
        _save_tables(marks, folder, out, counted)
        correct = sum(marks[file].passed.values())
        progress("; ".join([f"{file.relative_to(folder)}: {correct} correct", *marks[file].problems]))
    progress(f"the totals are out of {len(counted)}: {', '.join(counted) or 'no answer was found'}")
    others = [file.relative_to(folder) for file in files if file not in notebooks]
    for note in count_some("not marked, since they are not notebooks", others):
        progress(note)
