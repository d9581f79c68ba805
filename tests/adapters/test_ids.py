"""A program that numbers its nodes: ids in templates, in outputs, and in the dry run."""

import meshio
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import romcert
from romcert_solvers.dry_run import dry_run

IDS = "*NSET, NSET=ALL\n30, 7,\n12\n"


def worker(command, field="", read="", outputs=""):
    return f"""
        kind = "command"
        dt = 1.0
        input_size = 0
        templates = {{ in = "in.txt" }}
        run.command = ["sh", "-c", '{command} in > out']
        {outputs}
        [[fields]]
        name = "T"
        size = 3
        unit = "K"
        {field}
        read = {{ path = "out", columns = [2] {read} }}
    """


ROWS, LISTED = '<< T | rows("{id} {0}") >>\n', 'ids = "ids.txt"'


@pytest.mark.parametrize("start", ["20 degC", "start.txt"])
def test_the_initial_state_is_converted_to_the_unit_of_the_field(opened, start):
    text = worker("cat", outputs=f'initial_state = "{start}"')
    solver = opened(text, in_txt=ROWS, start_txt="T (°F)\n68\n68\n68\n")
    assert solver.info.initial_state == pytest.approx([293.15] * 3)


@pytest.mark.parametrize(
    ("old", "new", "advice"),
    [
        ("size = 3", "size = 3\nconcurrency = 2", r"fields.0.concurrency: .* above the first"),
        ("size = 3", "size = 3\ntimeout = 2", "Did you mean `run.timeout`"),
        ("columns", "colums", "Did you mean `fields.read.columns`"),
        ("[[fields]]", "[fields]", "double brackets"),
        ("dt = 1.0", 'dt = "1 s"', "dt: it should be a bare number"),
        ('"sh", "-c",', "", "make each argument an item"),
        ('"sh"', '"./solve"', "list it in `files`"),
        ('"sh"', '"in"', "write './in'"),
        ("columns = [2]", 'anchor = "T"', "6 values, but the field has 3. .* give `columns`"),
    ],
)
def test_a_slip_in_the_worker_file_comes_with_its_remedy(opened, old, new, advice):
    with pytest.raises(romcert.RomcertError, match=advice):
        dry_run(
            opened(
                worker("cat").replace(old, new), in_txt=f"T\n{ROWS}" if "anchor" in new else ROWS
            ),
            [].append,
        )


@pytest.mark.parametrize("template", [ROWS, '<< (T + 0) | rows("{id} {0}", ids=ids.T) >>\n'])
def test_rows_are_written_and_read_by_their_ids(opened, template):
    solver = opened(worker("sort -n", LISTED, ", id_column = 1"), in_txt=template, ids_txt=IDS)
    assert solver.info.fields[0].ids == (30, 7, 12)
    assert_array_equal(solver.step([[1.0, 2, 3]], np.empty((1, 0))), [[1, 2, 3]])
    dry_run(solver, (shown := []).append)
    assert "--- in\n30 0.0" in "\n".join(shown)


def test_a_row_with_another_id_is_an_error(opened):
    solver = opened(worker("sed s/^7/8/", LISTED, ", id_column = 1"), in_txt=ROWS, ids_txt=IDS)
    with pytest.raises(romcert.SolverError, match="no row for the id 7"):
        solver.step([[1.0, 2, 3]], np.empty((1, 0)))


@pytest.mark.parametrize(
    ("command", "field", "template", "cause"),
    [
        ("sed s/^3/4/", "", ROWS, "row 3 has 3 in in, but 4 in out"),
        ("sort -n", LISTED, ROWS, "row 1 has 30 in in, but 7 in out"),
        ("cat", LISTED, '<< (T + 0) | rows("{id} {0}") >>', "30 in `ids`, but 1 in in"),
        (
            "sort -n",
            "",
            "<% for n in [5, 2, 9] %>\n<< n >> << T[loop.index0] >>\n<% endfor %>",
            "has 5",
        ),
    ],
)
def test_a_dry_run_notices_ids_that_differ(opened, command, field, template, cause):
    solver = opened(worker(command, field), in_txt=template, ids_txt=IDS)
    with pytest.raises(romcert.SolverError, match=cause):
        dry_run(solver, print)


def test_outputs_by_id_or_index(opened):
    outputs = "outputs = { a = { id = [12, 30] }, b = { index = 1 }, all = { mean = true } }"
    info = opened(worker("cat", LISTED, outputs=outputs), in_txt=ROWS, ids_txt=IDS).info
    assert info.output_names == ("a_12 [K]", "a_30 [K]", "b [K]", "all [K]")
    assert_array_equal(info.outputs @ [3, 6, 12], [12, 3, 6, 7])


@pytest.mark.parametrize(
    ("ids", "outputs", "cause"),
    [
        ("1\n2\n", "", "needs 3 different ids"),
        ("1\n2\n2\n", "", "needs 3 different ids"),
        ("1, 0.5\n2, 0.7\n", "", "'0.5', but an id"),
        (IDS, "outputs.a.index = 3", "from 0 to 2"),
        (IDS, "outputs.a.id = 1", "no id 1"),
        (IDS, 'outputs.a.field = "p"', "one of: T"),
        (IDS, 'outputs.a.component = "y"', "no component y"),
    ],
)
def test_ids_that_do_not_fit_are_refused(opened, ids, outputs, cause):
    with pytest.raises(romcert.InvalidInput, match=cause):
        opened(worker("cat", LISTED, outputs=outputs), in_txt=ROWS, ids_txt=ids)


def test_a_mesh_comes_from_a_file(opened, tmp_path):
    cells = [("line", [[0, 1]]), ("triangle", [[0, 1, 2]])]
    meshio.Mesh([[0.0, 0], [2, 0], [0, 1]], cells).write(tmp_path / "part.vtu")
    text = worker("cat", f'{LISTED}\non = "nodes"', outputs='mesh = "part.vtu"\noutputs.a.id = 7')
    mesh = opened(text, in_txt=ROWS, ids_txt=IDS).info.mesh
    assert (mesh.cell_count, mesh.position("nodes", 1).tolist()) == (1, [2, 0, 0])
    with pytest.raises(romcert.InvalidInput, match=r"Cannot read the mesh .*part\.vtu"):
        opened(text, part_vtu="<oops")
