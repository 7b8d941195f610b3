"""Which way a text runs. A browser goes by its first letter, which in Arabic is often that of an English name."""

import re

_RTL = "\u05d0-\u05f4\u0620-\u065f\u066e-\u06d3\u0710-\u07b1\u08a0-\u08ff\ufb1d-\ufdfb\ufe70-\ufefc"
_RTL_WORD, _LTR_WORD = re.compile(f"[{_RTL}]+"), re.compile(rf"[^\W\d_{_RTL}]+")
_SAMPLE = 4_000


def direction(text: str, otherwise: str = "ltr") -> str:
    """Right to left if a third of its words are, or its first. `otherwise` is for a text with no letters."""
    first_rtl, first_ltr = (word.search(text, 0, _SAMPLE) for word in (_RTL_WORD, _LTR_WORD))
    if not (first_rtl and first_ltr):
        return "rtl" if first_rtl else "ltr" if first_ltr else otherwise
    rtl, ltr = (len(word.findall(text, 0, _SAMPLE)) for word in (_RTL_WORD, _LTR_WORD))
    return "rtl" if first_rtl.start() < first_ltr.start() or 2 * rtl >= ltr else "ltr"
