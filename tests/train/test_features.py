import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import crowdcost as cc
from crowdcost.formats.features.reading import read_features
from crowdcost.planning.training.instances import join

VALUES, TRUTH = [[1.5, 0], [2.5, 3], [-1, 4]], ["1", "2", "1"]


def saved(tmp_path, text, name="features.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        "task,a,b,label\nx,1.5,0,1\ny,2.5,3,2\nz,-1,4,1\n",
        "Task;a;b;Label\nz;-1;4;1\n\nx;1,5;0;1\ny;2,5;3;2\n;;;\n",
        "My features\n\nid\ta\tb\ttruth\nx\t1.5\t0\t1\ny\t2.5\t3\t2\nz\t-1\t4\t1\nx\t1.5\t0\t1\n",
        ",0,1,target\n0,1.5,0,1\n1,2.5,3,2\n2,-1,4,1\n",
        "# a comment\n+1 1:1.5\n2 1:2.5 2:3\n1 1:-1 2:4\n",
    ],
)
def test_every_spelling_of_a_file_gives_the_same_features(tmp_path, text):
    features = read_features(saved(tmp_path, text))
    assert sparse.csr_matrix(features.values).toarray().tolist() == VALUES
    assert features.truth.cast(pl.Float64).to_list() == [1, 2, 1]


def test_arrays_and_parquet(tmp_path):
    np.save(tmp_path / "x.npy", VALUES)
    np.savetxt(tmp_path / "x.csv", VALUES, delimiter=",")
    np.savetxt(tmp_path / "x.txt", VALUES)
    pl.DataFrame({"embedding": VALUES}, strict=False).write_parquet(tmp_path / "x.parquet")
    for name in ("x.npy", "x.csv", "x.txt", "x.parquet"):
        assert read_features(tmp_path / name).values.tolist() == VALUES


def test_true_labels_by_position_or_by_id(tmp_path):
    np.save(tmp_path / "y.npy", TRUTH)
    by_number = pl.DataFrame({"task": [3, 1, 2], "label": ["1", "1", "2"]})
    files = [saved(tmp_path, "1\n2\n1\n\n", "y.txt"), saved(tmp_path, "label\n1\n2\n1\n", "y.csv"), tmp_path / "y.npy"]
    for truth in (TRUTH, np.array(TRUTH), pd.Series(TRUTH, index=[5, 6, 7]), pl.Series(TRUTH), by_number, *files):
        assert read_features(VALUES, truth=truth).truth.to_list() == TRUTH


def test_categories_and_gaps(tmp_path):
    features = read_features(saved(tmp_path, "colour,size\nRed,1\nblue,NA\nred ,\n,4\n"))
    assert np.array_equal(features.values, [[0, 1, 1], [1, 0, np.nan], [0, 1, np.nan], [0, 0, 4]], equal_nan=True)


def test_a_label_column_never_becomes_a_feature(tmp_path):
    path = saved(tmp_path, "task,a,label\nx,1,0\ny,2,1\n")
    beside_pilot, overruled = read_features(path, has_pilot=True), read_features(path, truth=["p", "q"])
    assert beside_pilot.truth is None
    assert beside_pilot.values.shape == overruled.values.shape == (2, 1)
    assert "Left 'label' out" in beside_pilot.notices[0]


def test_a_pipeline_gets_its_frame_without_ids_or_truth():
    frame = pd.DataFrame({"text": ["b", "a"], "kind": [1, 0]}, index=pd.Index(["y", "x"], name="task"))
    features = read_features(frame, truth="kind", numeric=False)
    assert features.values.to_dict("list") == {"text": ["a", "b"]}
    assert features.truth.to_list() == [0, 1]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", {}, "no rows"),
        ("task,label\nx,1\n", {}, "no columns of features"),
        ("task,a\nx,1\nx,2\n", {}, "differing rows for task 'x'"),
        ("task,a\nx,1\n,2\n", {}, "has no id"),
        ("a,b\n1,inf\n", {}, "line 2: column 'b' holds an infinite"),
        ('a,b\n1,"1,234"\n2,"5,678"\n', {}, "'1,234' is not a plain one"),
        ("a,b\n" + "".join(f"1,{n}\n" for n in range(40)) + "1,oops\n", {}, "line 42: .* 'oops'"),
        ("a,b\n" + "".join(f"1,word{n}\n" for n in range(40)), {}, "too many for categories"),
        ("a,b\n1,2\n", {"truth": "c"}, "neither a file"),
        ("a,b\n1,2\n", {"truth": [1, 2]}, "1 row, but truth has 2"),
        ("a,label,class\n1,2,3\n", {}, "Choose with --truth"),
    ],
)
def test_bad_files(tmp_path, text, options, message):
    with pytest.raises(cc.InputError, match=message):
        read_features(saved(tmp_path, text), **options)


def test_an_array_of_objects_is_never_unpickled(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}, {}]))
    with pytest.raises(cc.InputError, match="Python objects"):
        read_features(tmp_path / "x.npy")


def pilot_of(tasks):
    return cc.read(pl.DataFrame({"task": list(tasks), "worker": "w", "label": [f"c{task % 3}" for task in tasks]}))


@pytest.mark.parametrize("first", [0, 1])
def test_numbered_tasks_find_their_rows(first):
    tasks = range(first, first + 40)
    joined = join(read_features(np.array(tasks)[:, None]), pilot_of(tasks))
    assert np.array_equal(joined.values[:, 0] % 3, joined.votes.label)


def test_row_numbers_that_could_start_at_either_are_refused():
    with pytest.raises(cc.InputError, match="--ids"):
        join(read_features(np.eye(50)), pilot_of(range(1, 41)))


def test_true_labels_join_the_pilot_s_classes_and_gold():
    tasks = np.arange(60)[::-1]
    joined = join(
        read_features(tasks[:, None], ids=tasks, truth=[f"C{task % 3}" for task in tasks]), pilot_of(range(40))
    )
    assert joined.classes.to_list() == ["c0", "c1", "c2"]
    assert np.array_equal(joined.pilot._votes.gold, joined.pilot._votes.label)
    assert np.array_equal(joined.votes.overlap, joined.values[:, 0] < 40)
    with pytest.raises(cc.InputError, match="Spell the classes"):
        join(read_features(tasks[:, None], ids=tasks, truth=tasks % 3), pilot_of(range(40)))


def test_a_repeated_header_is_no_instance(tmp_path):
    path = tmp_path / "joined.csv"
    path.write_text("id,size,label\na,1.5,x\nID,Size,Label\nb,2.5,y\n")
    features = read_features(path)
    assert (features.numbers.tolist(), features.ids.to_list()) == ([[1.5], [2.5]], ["a", "b"])
    assert "1 row of the features repeating the header" in features.notices[0]


def test_categories_with_no_header_lose_no_row(tmp_path):
    path = tmp_path / "bare.csv"
    path.write_text("red,big,flat\nred,small,round\nblue,big,flat\nred,big,flat\n")
    features = read_features(path)
    assert (len(features), "first row was read as an instance" in features.notices[0]) == (4, True)
    path.write_text("green,huge\nred,small\nblue,big\n")
    assert (len(read_features(path)), len(read_features(path, header=False))) == (2, 3)
    assert "--no-features-header" in read_features(path).notices[0]


@pytest.mark.parametrize(("slip", "rows"), [("#DIV/0!", 4), ("about 3", 20)])
def test_a_slip_does_not_turn_numbers_into_categories(tmp_path, slip, rows):
    with pytest.raises(cc.InputError, match="line 2: column 'a' holds numbers"):
        read_features(saved(tmp_path, f"a,b\n{slip},0\n" + "".join(f"{n},1\n" for n in range(rows))))


def test_a_row_of_totals_is_pointed_out(tmp_path):
    assert "'Total' for a task" in read_features(saved(tmp_path, "task,a\nx,1\ny,2\nTotal,3\n")).notices[0]
