import pytest

from orchestrator import tables
from orchestrator.sql.names import Name


@pytest.mark.tables
def test_a_work_table_is_found_and_removed(engine):
    table = Name((name := engine.work_name("model"),))
    tables.do(engine, "start_model", model=table, bias=0.5)
    databases = [["default"], ["no_such_database"]]
    found = [each for each in engine.work_places(databases, []) if each.name == name]
    assert len({each.place for each in found}) == 1
    found[0].remove()
    assert engine.find_table(table) is None
