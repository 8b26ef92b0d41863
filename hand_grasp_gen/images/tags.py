"""Removing what a picture file says about its place and its device, without recompressing it."""

import re

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_PNG_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"IDAT", b"IEND")
# Within compressed data, 0xFF is followed only by 0, by a restart marker or by more padding.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
_JPEG_SCAN, _JPEG_END = 0xDA, 0xD9
# Comments, and all application segments but JFIF's and Adobe's, which say how colours are encoded.
_JPEG_TAGS = {*range(0xE1, 0xEE), 0xEF, 0xFE}


def without_tags(content: bytes) -> bytes:
    """The bytes of a JPEG or PNG file, with only what its pixels need. Whatever follows its end goes too."""
    return _bare_png(content) if content.startswith(_PNG_SIGNATURE) else _bare_jpeg(content)


def _bare_png(content: bytes) -> bytes:
    kept, start, kind = [_PNG_SIGNATURE], len(_PNG_SIGNATURE), b""
    while start < len(content) and kind != b"IEND":
        kind, end = content[start + 4 : start + 8], start + 12 + int.from_bytes(content[start : start + 4])
        if kind in _PNG_PIXEL_CHUNKS:
            kept.append(content[start:end])
        start = end
    return b"".join(kept)


def _bare_jpeg(content: bytes) -> bytes:
    kept, found = [content[:2]], _JPEG_MARKER.search(content, 2)
    while found and (kind := found[0][1]) != _JPEG_END:
        start, end = found.start(), found.end() + int.from_bytes(content[found.end() : found.end() + 2])
        found = _JPEG_MARKER.search(content, end)
        if kind == _JPEG_SCAN:
            end = found.start() if found else len(content)
        if kind not in _JPEG_TAGS:
            kept.append(content[start:end])
    return b"".join([*kept, b"\xff\xd9"])
