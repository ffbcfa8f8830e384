from pathlib import Path


def test_commands_show_the_first_records_as_they_were_read(tagvec):
    Path("photos.csv").write_text("owner,title,tags\nann,At dusk,otter;river\n")
    for command in ("import photos.csv --out corpus", "pairs corpus --min-users 1 --out pairs"):
        assert "read as csv\n  title: At dusk   tags: otter, river\n" in tagvec(command).err
