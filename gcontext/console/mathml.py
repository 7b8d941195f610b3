"""TeX as MathML, which browsers set without a script or a font of ours."""

import html
import re
from xml.etree.ElementTree import Element

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_MOST_CHARS = 4_000
# A few characters of macros can expand without end.
_DEFINES = re.compile(r"\\(?:(?:re)?new(?:command|environment)|[egx]?def|let)(?![A-Za-z])")
_ENVIRONMENT = re.compile(r"(\\(?:begin|end))\s*\{(aligned|eqnarray|gather|gathered|multline|dcases)\*?\}")
# The library runs the rows of those together, so each is set as the nearest one that it knows.
_NEAREST = {"aligned": "align*", "dcases": "cases"}
_TAG = re.compile(r"m[a-z]+")
_ATTRIBUTES = frozenset(
    {"display", "displaystyle", "scriptlevel", "mathvariant", "mathsize", "linethickness", "columnalign", "notation"}
    | {"stretchy", "fence", "form", "minsize", "maxsize", "lspace", "rspace", "accent", "movablelimits", "largeop"}
    | {"width", "mathcolor"}
)


def mathml(tex: str, *, is_block: bool) -> Markup:
    """What can't be set is shown as its source."""
    source = Markup('<code class="tex">{}</code>').format(tex)
    if len(tex) > _MOST_CHARS or _DEFINES.search(tex):
        return source
    tex = _ENVIRONMENT.sub(lambda found: f"{found[1]}{{{_NEAREST.get(found[2], 'matrix')}}}", tex)
    try:
        return _written(convert_to_element(tex, display="block" if is_block else "inline"))
    except Exception:  # noqa: BLE001  its errors share no base class, and odd input raises built-in ones too
        return source


def _written(element: Element) -> Markup:
    """The library's own writer unescapes the text, which would let `\\text{<script>}` through."""
    tag = element.tag if _TAG.fullmatch(element.tag) else "mrow"
    kept = (Markup(' {}="{}"').format(name, value) for name, value in element.items() if name in _ATTRIBUTES)
    inside = html.unescape(element.text or "") + Markup().join(map(_written, element))
    return Markup("<{0}{1}>{2}</{0}>").format(tag, Markup().join(kept), inside)
