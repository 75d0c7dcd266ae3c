"""Python 2's libraries, in the form of `repairs.table`. Only converted code sees it."""

from headrace.legacy.repairs.table import names

_LIBRARY, _ARRAYS = "headrace.legacy.python2.library", "headrace.legacy.python2.arrays"

REMOVED = {
    **names("itertools", "builtins", "ifilter=filter imap=map izip=zip"),
    **names("itertools", "itertools", "ifilterfalse=filterfalse izip_longest=zip_longest"),
    **names("string", "string", "letters=ascii_letters lowercase=ascii_lowercase"),
    **names("string", "string", "uppercase=ascii_uppercase"),
    **names("string", "builtins", "atof=float atoi=int atol=int"),
    **{
        f"string.{name}": f"builtins:str.{name}"
        for name in ("find", "lower", "maketrans", "replace", "split", "strip", "upper", "zfill")
    },
    "string.join": f"{_LIBRARY}:join",
    "operator.div": "headrace.legacy.python2.runtime:divide",
    "os.getcwdu": "os:getcwd",
    "sys.maxint": "sys:maxsize",
    "sys.setdefaultencoding": f"{_LIBRARY}:setdefaultencoding",
    **names(
        "types",
        "builtins",
        "BooleanType=bool DictType=dict DictionaryType=dict FloatType=float IntType=int"
        " ListType=list LongType=int StringType=str TupleType=tuple UnicodeType=str",
    ),
    **names("urllib", "urllib.request", "FancyURLopener URLopener urlopen urlretrieve"),
    **names("urllib", "urllib.parse", "quote quote_plus unquote unquote_plus urlencode"),
    **names("urllib2", "urllib.error", "HTTPError URLError"),
    **names("__builtin__", "headrace.legacy.python2.old_builtins", "basestring unicode xrange"),
}

CHANGED = {
    **{
        name: target
        for module in ("pickle", "cPickle", "six.moves.cPickle")
        for name, target in names(module, _LIBRARY, "dump load loads").items()
    },
    **{f"{module}.divide": f"{_ARRAYS}:divide" for module in ("numpy", "pylab")},
    "numpy.ma.divide": f"{_ARRAYS}:masked_divide",
    **names("random", _LIBRARY, "Random choice randint randrange sample shuffle"),
    "csv.reader": f"{_LIBRARY}:csv_reader",
    "csv.DictReader": f"{_LIBRARY}:DictReader",
    **names("hashlib", _LIBRARY, "md5 sha1 sha256"),
    **names("math", _LIBRARY, "ceil floor"),
    "StringIO.StringIO": f"{_LIBRARY}:StringIO",
    "cStringIO.StringIO": f"{_LIBRARY}:StringIO",
}

MOVED = {
    "BaseHTTPServer": "http.server",
    "ConfigParser": "configparser",
    "Cookie": "http.cookies",
    "HTMLParser": "html.parser",
    "Queue": "queue",
    "SimpleHTTPServer": "http.server",
    "SocketServer": "socketserver",
    "StringIO": "io",
    "Tkinter": "tkinter",
    "UserDict": "collections",
    "UserList": "collections",
    "UserString": "collections",
    "__builtin__": "builtins",
    "cPickle": "pickle",
    "cStringIO": "io",
    "commands": "subprocess",
    "cookielib": "http.cookiejar",
    "copy_reg": "copyreg",
    "exceptions": "builtins",
    "htmlentitydefs": "html.entities",
    "httplib": "http.client",
    "six.moves.cPickle": "pickle",
    "thread": "_thread",
    "urllib2": "urllib.request",
    "urlparse": "urllib.parse",
    "xmlrpclib": "xmlrpc.client",
}
