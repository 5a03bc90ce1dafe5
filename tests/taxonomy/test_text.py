"""The encodings that spreadsheets and editors save."""

import pytest

from hproto._support.text import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "é", "½", "€5", "a: [€5, Röhrling]", "class\r\naçaí\r\ncœur d’été\r\n"])
def test_short_accented_text_is_decoded_as_written(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_bytes_that_are_not_text_are_refused():
    with pytest.raises(ValueError, match="save it as UTF-8"):
        decode_text(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
