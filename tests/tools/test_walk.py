"""The guide's walk from ./ladder new to a different operator works as it is printed."""


def test_from_new_to_bias_gelu(sh, root, tmp_path):
    output = sh("sh", root / "docs/walk/walk.sh", cwd=tmp_path, CHECKOUT=root)
    assert "100% tests passed" in output
    assert " passed" in output.splitlines()[-1]
