"""The formats that `tagvec import` reads, by name."""

from pipeline.corpus.schema import RUNNING_TEXT
from pipeline.sources.base import Source
from pipeline.sources.formats.json_files import read_json, read_json_lines
from pipeline.sources.formats.lines import read_captions, read_id_tags, read_tag_files
from pipeline.sources.formats.tables import read_delimited, read_parquet
from pipeline.sources.formats.webdataset import read_webdataset
from pipeline.sources.formats.xml_replies import read_xml_reply
from pipeline.sources.formats.yfcc import read_yfcc
from pipeline.sources.web.images import read_web_archive
from pipeline.sources.wikipedia.dump import read_wikipedia

FORMATS = {
    "jsonl": Source(read_json_lines),
    "json": Source(read_json),
    "csv": Source(read_delimited),
    "tsv": Source(read_delimited),
    "parquet": Source(read_parquet),
    "webdataset": Source(read_webdataset, has_owners=False),
    "flickr-xml": Source(read_xml_reply),
    "yfcc100m": Source(read_yfcc),
    "captions": Source(read_captions, has_owners=False),
    "id-tags": Source(read_id_tags, has_owners=False),
    "tag-files": Source(read_tag_files, has_owners=False, reads_folders=True),
    "warc": Source(read_web_archive, deduplicated=True, has_owners=False),
    "wat": Source(read_web_archive, deduplicated=True, has_owners=False),
    "wikipedia": Source(read_wikipedia, text=RUNNING_TEXT, has_owners=False),
}
