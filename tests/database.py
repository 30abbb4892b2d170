"""A connection to a test database, with short ways to ask for rows, plans and errors."""

import itertools
import os

import psycopg
import pytest

# The build under test: "dev", or "release", which is what ships.
BUILD = os.environ.get("BUILD", "dev")

SAMPLE = """CREATE TABLE t (id int PRIMARY KEY, body text);
    INSERT INTO t VALUES (1, 'red kettle'), (2, 'red red mug'), (3, 'blue mug lid tray'), (4, 'green pot')"""
# What 'red' scores there: ln 2 × 1/2 and ln 2 × 2/3.
RED = [0.346574, 0.462098, 0, 0]

_names = itertools.count(1)


def unique(prefix):
    return f"{prefix}_{next(_names)}"


def rounded(values):
    return [round(value, 6) for value in values]


def wording(error):
    """All that an error tells the user."""
    return " ".join(filter(None, [error.message_primary, error.message_detail, error.message_hint]))


class Database:
    """An autocommit connection. Parameters are `%s`; without any, the SQL is sent as it is."""

    def __init__(self, cluster, name="postgres", user="postgres"):
        self.cluster, self.name = cluster, name
        self.notices = []
        self._sessions = []
        self.connection = psycopg.connect(
            cluster.dsn(name, user), autocommit=True, prepare_threshold=None, client_encoding="UTF8"
        )
        self.connection.add_notice_handler(lambda notice: self.notices.append(notice.message_primary))
        self.pid = self.connection.info.backend_pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        for session in self._sessions:
            session.close()
        self.connection.close()

    def session(self, user="postgres", cluster=None):
        """Another connection to this database, here or on a standby. It closes with this one."""
        self._sessions.append(Database(cluster or self.cluster, self.name, user))
        return self._sessions[-1]

    def role(self, options=""):
        """Makes a role that can log in and has no privileges, and returns its name."""
        name = unique("role")
        self.run(f"CREATE ROLE {name} LOGIN {options}")
        return name

    def run(self, sql, *parameters):
        if BUILD == "release" and "test.pause" in sql:
            pytest.skip("a release build has no pause points")
        return self.connection.execute(sql, parameters or None)

    def rows(self, sql, *parameters):
        return self.run(sql, *parameters).fetchall()

    def row(self, sql, *parameters):
        (row,) = self.rows(sql, *parameters)
        return row

    def column(self, sql, *parameters):
        return [value for (value,) in self.rows(sql, *parameters)]

    def value(self, sql, *parameters):
        (value,) = self.row(sql, *parameters)
        return value

    def plan(self, sql, *parameters, options="COSTS OFF"):
        return "\n".join(self.column(f"EXPLAIN ({options}) {sql}", *parameters))

    def error(self, sql, *parameters):
        """The diagnostics (`sqlstate`, `message_primary`, `message_hint`...) of SQL that must fail."""
        with pytest.raises(psycopg.DatabaseError) as failure:
            self.run(sql, *parameters)
        assert failure.value.sqlstate not in (None, "XX000"), f"not a user's error: {failure.value}"
        assert "std::" not in wording(failure.value.diag), "a backtrace is for bugs"
        return failure.value.diag

    def force_parallel(self):
        """Gives workers all that they may run. A leader that helps is done before they have started."""
        whole = (
            "force_parallel_mode" if self.connection.info.server_version < 16_0000 else "debug_parallel_query"
        )
        self.run(
            f"""SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0;
                SET min_parallel_table_scan_size = 0; SET min_parallel_index_scan_size = 0;
                SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off;
                SET {whole} = regress"""
        )
