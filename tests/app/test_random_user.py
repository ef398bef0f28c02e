from random_user import RandomUser


def test_anything_at_any_time(window, tmp_path):
    (folder := tmp_path / "files").mkdir()
    RandomUser(window, folder, seed=1).act(160)
