"""What columns are called, and what their cells say, in the languages that exports come in."""

import re
from functools import lru_cache

from steadywatch.detectors.durations import DAY, HOUR, MINUTE, SECOND


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TIME = _words("""time timestamp timestamps datetime date ts tstamp timestring timestr timeutc datum zeit uhrzeit
    zeitstempel zeitpunkt data ora orario dataora fecha hora tiempo tempo temps heure horodatage horodate tijd tid dato
    czas cas aika yyyymmdd hhmm hhmmss epoch unixtime datenum elapsed millis 时间 日期 時間 時刻 日時 время дата""")
ALSO_READINGS = _words("data temps tempo")  # times in one language, readings in another
# These name a time only when they stand alone.
ELAPSED = _words("""t x xvalue dt s sec secs second seconds ms msec milliseconds min mins minute minutes h hr hrs hour
    hours day days sekunden minuten secondi minuti unix uptime runtime reltime simtime lastchanged lastupdated
    createdat""")
TAG = _words("""tag tags tagname tagpath tagid tagindex name varname variable variablename field entityid entity
    statisticid metric metricname point pointname pointid datapoint signal signalname channel channelname parameter
    item itemid itemname path topic nodeid series seriesname key measurename attribute messstelle messpunkt datenpunkt
    variabile datasource nome nombre nom kanal sensor sensorid sensorname""")
SOURCE = _words("""device deviceid devicename station stationid stationname machine machineid asset assetid host node
    moteid meter meterid logger loggerid sourcekey equipment id well wellid borehole brunnen pozzo puits pozo""")
# These name a sensor where they hold text: under `Tank` or `Room`, numbers may be readings.
PLACE = _words("location site plant building room tank vessel reactor digester standort anlage raum behälter")
SOURCE |= {it + number for it in SOURCE | PLACE | {"sensor", "point", "probe"} for number in ("no", "nr", "number")}
# These may say whose a reading is, where nothing else does.
DESCRIPTION = _words("""label labels description desc descr text beschreibung comment comments note notes remark
    remarks bemerkung kommentar hinweis info""")
REMARK = DESCRIPTION | _words("""mode state status phase step stage batch lot operator user shift class event events
    alarm marker live truth reason weekday crew team trend direction message msg recipe program cycle segment interval
    modus betriebsart schritt schicht rezept programm charge wochentag fase passo turno modo étape etape état etat
    sequence operation regime operatingpoint betriebspunkt betriebszustand""")
VALUE = _words("""value values val v y valuey varvalue tagvalue pv reading measurement measurevalue result wert
    messwert istwert valore valor valeur waarde state floatvalue intvalue doublevalue realvalue numericvalue
    valuefloat valueint datavalue processvalue iptrendvalue 值 値 значение""")
STATISTIC = _words("avg average mean min max smp sample tot std sum raw mittelwert")
UNIT = _words("unit units uom engunit engunits engineeringunits eu unitofmeasurement einheit unità unita unidad unité")
COUNTER = _words("""no nr n num number record rec recno row rowid index idx id unnamed0 sample scan seq seqno entryid
    line lfdnr count""")
QUALITY = _words("""quality qual q qc qf status statuscode qualitycode qualityflag qualitydetail opcquality
    dataquality flag flags dataintegrity qualität qualitaet qualità qualita qualité calidad stato qstatus
    iptrendqstatus""")
TRUE_IS_GOOD = _words("validity valid isvalid good isgood gültigkeit")
TRUE_IS_BAD = _words("questionable isquestionable invalid bad isbad")
MILLISECONDS = _words("millitm ms msec millisecond milliseconds millisec")
DATE_PARTS = (
    _words("year yr yyyy yy jahr anno año année"),
    _words("month monthname mo mon mm monat mese mes mois"),
    _words("day dy dd da tag giorno dia día jour"),
    _words("hour hours hr hh h stunde ora hora heure"),
    _words("minute minutes min mn mi mm minuto"),
    _words("second seconds sec ss s sekunde secondo"),
)
TIME_UNITS = {
    1e-3: ("ns", "nanoseconds"),
    1: ("us", "µs", "micros", "microseconds"),
    1000: ("ms", "msec", "millis", "milliseconds"),
    SECOND: ("s", "sec", "secs", "second", "seconds", "sek", "sekunden", "secondi"),
    MINUTE: ("min", "mins", "minute", "minutes", "minuten", "minuti"),
    HOUR: ("h", "hr", "hrs", "hour", "hours", "std", "stunden", "ore"),
    DAY: ("d", "day", "days", "tage", "giorni"),
}
DAY_OF_YEAR = _words("doy dayofyear yday yearday jday julian julianday juliandate jd")
SWITCH = dict.fromkeys(_words("on true yes run running open opened active ein an wahr ja acceso marcia"), 1.0)
SWITCH |= dict.fromkeys(_words("off false no stop stopped closed inactive aus falsch nein spento fermo"), 0.0)
STATES = _words("""idle standby auto automatic manual hand good bad ok okay normal fault error steady transient outlier
    anomaly mon monday tue tuesday wed wednesday thu thursday fri friday""").union(SWITCH)
# What the first cell calls a row of the header that holds names, the surest first; and one that holds none.
TAGS_ROW = ("tag", "tags", "tagname", "tagid")
_NAMES = "name nom nome nombre signal signalname variable sensor channelname kanalname channel ch kanal"
NAMES_ROW = (*TAGS_ROW, *_NAMES.split())
OTHER_ROW = DESCRIPTION | _words("type datatype typ kind format range mode input")
DATA_TYPE = re.compile(r"(?i)(l?real|float|double|[usdl]{0,2}int|bool|d?word|analog|digital|counter)(8|16|32|64)?")

GOOD_TEXT = re.compile(r"(good|ok\b|okay|valid|normal|gut\b|gültig|buon|bon\b|bonne|buen|no ?error|pass)", re.I)
BAD_TEXT = re.compile(
    r"[-#?*_.<>–—∞ ]+$|[#<>]|\[-?\d+\]|[-+]?(nan|inf|infinity|1\.#\w+|n/?a|n\.[av]\.|null|none|nil|\\n)$|\(null\)|"
    r".*\b(bad|uncertain|err|error|fault|fail|failed|failure|invalid|questionable|suspect|doubtful|timeout|stale|"
    r"unavailable|unknown|undefined|missing|offline|no data|no good|not connect|pt created|scan off|intf shut|shutdown|"
    r"comm fail|over ?range|under ?range|overflow|out of serv|burnout|schlecht|ungültig|fehler|störung|errore)",
    re.I,
)

_BASE = (
    r"[°º] ?[cfk]?|℃|deg(rees?)?[ _]?[cfk]?|celsius|%.{0,6}|‰|pp[mb]v?|[mk]?bar[ ag]?|[hkm]?pa|psi[ag]?|atm|torr|"
    r"mm ?h(g|2o)|[kmµu]?(w|wh|v|va|var|a|g|j|hz|s|l|m|n|nm|mol|ohm)|[ns]?(m|cm|ft)[23²³]|cm|ft|in|t|k|c|f|h|d|min|"
    r"n?secs?|rpm|gpm|lpm|slpm|cfm|scfm|mph|lux|ntu|ph|db|volts?|amps?|percent|unitless|vol.?%|-|1|"
    r"o[cf]|grad ?c?|kelvin|fahrenheit|(kilo|milli)?(watts?|grams?|met(er|re)s?|lit(er|re)s?)|[kg]?w[hp]|[km]?va[hr]h?|"
    r"[km]?[va][ad]c|in(hg|h2o|wc|ch|ches)|m?m ?w[sc]|mmol|mbara|feet|gal|gph|mgd|cfs|cms|[ms]?lph|[sn]?ccm|scfh|kmh|"
    r"kph|knots|kts?|lbs?|lbf|tons?|btu|k?cal|hp|[mk]?ah|[dµμ]s|rh|rf|ppt|psu|fnu|lx|lm|db[am]|rad|upm|cps|counts?|"
    r"pulses|pcs|hours?|hrs?|minutes?|seconds?|msec|days?|[mk]?ω"
)
_UNIT = re.compile(rf"({_BASE})([/·*]({_BASE}|hr|day)\^?\d?)*|[\[(].*[\])]", re.I)
_BRACKETED = re.compile(r"(.*?\S)\s*(?:\[([^\[\]]*)\]|\(((?:[^()]|\([^()]*\))*)\))")
_WIDE_BRACKETS = str.maketrans("\uff08\uff09\uff3b\uff3d", "()[]")
_SERIAL = re.compile(r"\s*\([^()]*S/N[^()]*\)$")


@lru_cache(4096)
def key(name: str) -> str:
    """A column's name without its unit, case and punctuation."""
    return "".join(words(stem(name)))


@lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_time(name: str) -> bool:
    return key(name) in TIME | ELAPSED or not TIME.isdisjoint(words(name))


def names_only_time(name: str) -> bool:
    """True of `Time (s)` and `time_ms`, but not of `Retention time`."""
    allowed = TIME | ELAPSED | {"utc", "local", "stamp", "us", "ns", "in", "since", "start", "rel", "relative", "excel"}
    return names_time(name) and (key(name) in TIME | ELAPSED or allowed.issuperset(words(stem(name))))


def size_in(name: str) -> float:
    """The microseconds that a name such as `Time (min)` counts; 0 if it names no unit."""
    return next((size for word in words(name)[::-1] for size, its in TIME_UNITS.items() if word in its), 0)


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))


def stem(name: str) -> str:
    """A name without its unit, or whatever else it has in brackets."""
    return _split(name)[0]


def split_unit(name: str) -> tuple[str, str]:
    """A name, and the unit written after it.

    >>> split_unit("FT101 [Nm³/h]"), split_unit("Temp, °C"), split_unit("Zone[3]"), split_unit("P(SUM)")
    (('FT101', 'Nm³/h'), ('Temp', '°C'), ('Zone[3]', ''), ('P(SUM)', ''))
    """
    before, unit = _split(name)
    known = is_unit(re.split(r"[ _,.^*·]", unit)[0] or unit) or any(map(is_unit, unit.split("/")))
    brief = name.endswith("]") and unit.isalpha() and len(unit) < 5 and unit.lower() not in STATISTIC | {"out"}
    return (before, unit) if not unit or known or brief or re.search("[°º%‰µμ²³€$]", unit) else (name, "")


@lru_cache(4096)
def _split(name: str) -> tuple[str, str]:
    name = name.translate(_WIDE_BRACKETS)
    for mark in (", ", " / ", " in "):
        before, _, after = _SERIAL.sub("", name).rpartition(mark)
        if before and is_unit(after) and not after.isdigit():
            return before.strip(), after.strip("[]()")
    match = _BRACKETED.fullmatch(name)
    unit = (match[2] or match[3] or "").strip() if match else ""
    return (match[1], unit) if match and not re.fullmatch(r"[\d,]+", unit) else (name, "")
