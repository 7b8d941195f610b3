"""Files for the browser to save. None is ever shown as a page, whatever it holds."""

from urllib.parse import quote

from starlette.responses import Response


def download(data: bytes, name: str, media_type: str = "application/octet-stream") -> Response:
    drawing = "style-src 'unsafe-inline'; img-src data:; " if media_type == "image/svg+xml" else ""  # its own looks
    headers = {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='', errors='replace')}",
        "Content-Security-Policy": f"default-src 'none'; {drawing}sandbox",
    }
    return Response(data, headers=headers, media_type=media_type)
