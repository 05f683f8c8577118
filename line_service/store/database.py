"""Opens the database, and brings its schema up to date."""

import sqlite3
from pathlib import Path

from configs import UserError

Database = sqlite3.Connection
Row = sqlite3.Row
StoreError = sqlite3.DatabaseError
StoreUnavailable = sqlite3.OperationalError  # locked, full or failing: it may work again

FILE = "line.sqlite"
IN_USE = "line.in-use"  # says that a line has run here, so a missing store is a loss and not a first start
_DAMAGE = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB
_PRIMARY_CODE = 0xFF

# Each script takes the schema one version further. A released one is never edited.
MIGRATIONS = [
    """
    CREATE TABLE sheets (
        sequence INTEGER PRIMARY KEY AUTOINCREMENT,  -- belt order
        sheet_id TEXT NOT NULL UNIQUE, plc_id TEXT, at REAL NOT NULL,
        outcome TEXT NOT NULL, reason TEXT NOT NULL, grade_before TEXT, grade_after TEXT, area_m2 REAL NOT NULL,
        planned INTEGER NOT NULL, simulated INTEGER NOT NULL
    );
    CREATE INDEX sheets_by_time ON sheets (at);
    CREATE INDEX sheets_by_outcome ON sheets (outcome, at);
    CREATE INDEX sheets_by_grade ON sheets (grade_after, at);
    CREATE INDEX sheets_by_both ON sheets (outcome, grade_after, at);
    CREATE INDEX sheets_by_plc_id ON sheets (plc_id) WHERE plc_id IS NOT NULL;
    CREATE TABLE records (sequence INTEGER PRIMARY KEY, zlib_json BLOB NOT NULL);
    CREATE TABLE defects (sequence INTEGER NOT NULL, kind TEXT NOT NULL, across REAL NOT NULL, along REAL NOT NULL);
    CREATE INDEX defects_by_sheet ON defects (sequence);
    CREATE TABLE jobs (
        sequence INTEGER PRIMARY KEY, cutter TEXT NOT NULL, state TEXT NOT NULL, detail TEXT NOT NULL DEFAULT '',
        json TEXT  -- until the cutter has reported
    );
    CREATE INDEX open_jobs ON jobs (cutter) WHERE state IN ('queued', 'accepted');
    CREATE TABLE punches (  -- as the cutter confirmed them
        sequence INTEGER NOT NULL, patch_id INTEGER NOT NULL, die TEXT NOT NULL, PRIMARY KEY (sequence, patch_id)
    ) WITHOUT ROWID;
    CREATE TABLE gaps (
        id INTEGER PRIMARY KEY, reason TEXT NOT NULL, run TEXT NOT NULL,
        after_mm INTEGER, before_mm INTEGER NOT NULL, since REAL, until REAL NOT NULL
    );
    CREATE INDEX gaps_by_time ON gaps (until);
    CREATE TABLE pictures (sequence INTEGER PRIMARY KEY, bytes INTEGER NOT NULL, keep INTEGER NOT NULL);
    CREATE INDEX pictures_by_worth ON pictures (keep, sequence, bytes);
    CREATE TABLE flags (sequence INTEGER NOT NULL, flag TEXT NOT NULL, PRIMARY KEY (sequence, flag)) WITHOUT ROWID;
    CREATE TABLE strips (
        number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, stock TEXT NOT NULL, blob TEXT NOT NULL,
        usable_m2 REAL NOT NULL, retired INTEGER NOT NULL DEFAULT 0
    );
    CREATE TABLE plugs (
        strip TEXT NOT NULL, sequence INTEGER NOT NULL, box_mm TEXT NOT NULL, m2 REAL NOT NULL, skipped_mm REAL NOT NULL
    );
    CREATE INDEX plugs_by_strip ON plugs (strip);
    CREATE TABLE blobs (key TEXT PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE state (key TEXT PRIMARY KEY, json TEXT NOT NULL);
    CREATE TABLE events (id INTEGER PRIMARY KEY, at REAL NOT NULL, what TEXT NOT NULL);
    """,
    "CREATE TABLE reviews (sequence INTEGER PRIMARY KEY, grade TEXT, at REAL NOT NULL)",  # of held sheets, by people
]


class StoreLostError(UserError):
    """The store is gone or damaged, and only a person can bring it back."""


def connect(data_dir: Path, create: bool = False) -> Database:
    path = data_dir / FILE
    if (data_dir / IN_USE).exists() and not (path.is_file() and path.stat().st_size):
        raise StoreLostError(f"{path} is missing or empty, though a line has run here")
    if not create and not path.is_file():
        raise UserError(f"{data_dir} holds no line's records: {FILE} is missing")
    data_dir.mkdir(parents=True, exist_ok=True)
    try:
        database = sqlite3.connect(path, timeout=2, isolation_level="IMMEDIATE")
        database.row_factory = Row
        database.execute("PRAGMA synchronous = FULL")  # a commit outlasts a power cut
        if _version(database) > len(MIGRATIONS):
            raise UserError(f"{path} was written by a later release of veneer-line")
        _migrate(database)
    except StoreError as error:
        refusal = StoreLostError if _is_damage(error) else UserError
        raise refusal(f"{path} cannot be opened: {error}") from None
    return database


def has_store(data_dir: Path) -> bool:
    """Or ought to have one."""
    return (data_dir / FILE).exists() or (data_dir / IN_USE).exists()


def loss_behind(error: Exception, data_dir: Path) -> str | None:
    """The cause in words, if the error tells of a store that is gone or damaged."""
    if isinstance(error, StoreLostError):
        return str(error)
    return f"{data_dir / FILE} is damaged: {error}" if _is_damage(error) else None


def _is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_CODE in _DAMAGE


def is_outside_cause(error: Exception) -> bool:
    """Whether it tells of a store that is locked, full or damaged, and not of a bug in a query."""
    return type(error) in (StoreError, StoreUnavailable)


def _version(database: Database) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _migrate(database: Database) -> None:
    """Each step is all or nothing."""
    version = _version(database)
    if not version:
        database.execute("PRAGMA journal_mode = WAL")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        with database:
            database.execute("BEGIN IMMEDIATE")
            if _version(database) < number:  # or another process was first
                for statement in script.split(";"):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {number}")
