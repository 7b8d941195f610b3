"""Which language a note is in, and the stems of its words."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable

import Stemmer

from gcontext.search.words import folded

ENGLISH = "english"
STEMMER_VERSION: str = Stemmer.version()

# Each language's most frequent function words. They tell languages apart, and say little in a query.
_FUNCTION_WORDS = {
    ENGLISH: "the a an and or but of to in on at by for with from as into about is are was were be been being am do "
    "does did has have had will would can could should may might it its this that these those i me my we us our you "
    "your he him his she her they them their what which who whom whose when where why how there than then so if not "
    "no any some",
    "arabic": "في من على إلى عن أن هذا هذه التي الذي مع ما لا هو هي أو إذا كيف هل ثم",
    "catalan": "el la els les de del dels i que un una per amb és als no com més pot aquest aquesta o en",
    "czech": "a se na je v že pro z do jako nebo jsou ve které který při pokud také jak není můžete",
    "danish": "og i at det en den til er som på de med af for ikke der du kan et hvis eller dine fra hvordan",
    "dutch": "de het een en van in is dat op te voor met niet zijn je aan om ook als naar wordt hoe wat",
    "finnish": "ja on ei että se kun tai jos ovat voit myös kuin mutta joka sen tämä voi miten mikä kanssa",
    "french": "le la les de des du un une et est en que qui dans pour pas sur au avec vous ce il par ou l d comment",
    "german": "der die das und ist in den von zu mit nicht ein eine für auf dem sie du des im oder wie wird was",
    "greek": "και το η ο να του της την τα με για σε που είναι από στο τις των δεν",
    "hindi": "का की के में है और को से पर यह हैं एक लिए नहीं",
    "hungarian": "a az és hogy nem is egy van meg vagy ha de el csak mint ez már kell hogyan",
    "indonesian": "yang dan di untuk dengan ini dari anda tidak ke dalam akan pada atau dapat itu adalah",
    "italian": "il la le di che e è un una per in non con del della i gli si da al come sono nel puoi",
    "norwegian": "og i å det en den til er som på de med av for ikke du kan et hvis eller dine fra hvordan",
    "persian": "و در به از که را این با است برای یک آن یا شما می",
    "polish": "i w na z się nie do to że jest o jak lub dla aby po przez są od oraz",
    "portuguese": "o a os as de do da dos das e que um uma para com não em no na é por se como você ou",
    "romanian": "și de la în a cu pe un o este să nu care pentru din sau mai sunt ce cum dacă",
    "russian": "и в не на что с по как это для из к а или вы от если то при чтобы",
    "spanish": "el la los las de del y que en un una es por con para no se al como más o tu su qué",
    "swedish": "och i att det en den till är som på de med av för inte du kan ett om eller dina från hur",
    "turkish": "ve bir bu için ile da de olarak veya daha çok gibi ne nasıl değil her olan",
}
_FUNCTION_SETS = {name: frozenset(map(folded, text.split())) for name, text in _FUNCTION_WORDS.items()}
LANGUAGES = tuple(name for name in _FUNCTION_WORDS if name in Stemmer.algorithms())
"""A note's language is stored as its place in this list."""

_SPEAKERS: dict[str, list[int]] = {}
for _number, _name in enumerate(LANGUAGES):
    for _word in _FUNCTION_SETS[_name]:
        _SPEAKERS.setdefault(_word, []).append(_number)
_OWN_SCRIPT = {"arabic", "greek", "hindi", "persian", "russian"}
_LEAST_EVIDENCE, _SAMPLE_CHARS = 3, 3_000
_HAS_DIGIT = re.compile(r"\d")

# Snowball only removes endings. Forms that are also common words of their own (left, saw, found) are not here.
_IRREGULAR = {
    form: forms.split()[0]
    for forms in (  # noqa: SIM905
        "become became,begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,"
        "child children,choose chose chosen,come came,draw drew drawn,drink drank,drive drove driven,eat ate eaten,"
        "fall fell fallen,feel felt,fight fought,fly flew flown,foot feet,forget forgot forgotten,freeze froze frozen,"
        "get got gotten,give gave given,go went gone goes,grow grew grown,hear heard,hide hid hidden,hold held,"
        "keep kept,know knew known,lose lost,make made,man men,mean meant,meet met,mouse mice,pay paid,"
        "ride rode ridden,run ran,say said,see seen,seek sought,sell sold,send sent,show shown,sing sang sung,sit sat,"
        "sleep slept,speak spoke spoken,spend spent,stand stood,steal stole stolen,swim swam,take took taken,"
        "teach taught,tell told,think thought,throw threw thrown,tooth teeth,understand understood,wake woke,"
        "wear wore worn,win won,woman women,write wrote written"
    ).split(",")
    for form in forms.split()[1:]
}


class _Stemmers(threading.local):
    """A Snowball stemmer has state, so each thread has its own."""

    def __init__(self) -> None:
        self.by_name: dict[str, Callable[[str], str]] = {}


_stemmers = _Stemmers()


def stem(word: str, language: int) -> str:
    """Latin words in a note of another script are taken for English."""
    name = LANGUAGES[language]
    if len(word) < 3 or not word.isalpha() and _HAS_DIGIT.search(word):  # noqa: RUF021
        return word
    if name == ENGLISH or (name in _OWN_SCRIPT and word.isascii()):
        name, word = ENGLISH, _IRREGULAR.get(word, word)
    stemmers = _stemmers.by_name
    if name not in stemmers:
        stemmers[name] = Stemmer.Stemmer(name, 0).stemWord
    return stemmers[name](word) or word


def language_of(sample: Iterable[str]) -> int:
    """The language with the most function words among these folded words. English when there is little to go on."""
    votes = [0] * len(LANGUAGES)
    for word, count in Counter(word for word in sample if word in _SPEAKERS).items():
        for language in _SPEAKERS[word]:
            votes[language] += min(count, 2)
    best = max(votes)
    return votes.index(best) if best >= _LEAST_EVIDENCE else 0


def is_english(text: str) -> bool:
    """Unless its letters or its function words say otherwise."""
    sample = folded(text[:_SAMPLE_CHARS])
    letters = [letter for letter in sample if letter.isalpha()]
    return sum(not letter.isascii() for letter in letters) <= len(letters) / 20 and not language_of(sample.split())


def is_function_word(word: str, language: int) -> bool:
    return word in _FUNCTION_SETS[LANGUAGES[language]]
