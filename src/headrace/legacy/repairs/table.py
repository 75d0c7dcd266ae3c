"""What libraries have removed, changed or moved, and what stands in: `module` or `module:name`.

Every process under `headrace run` loads this as it starts, so it imports nothing.
"""

_HERE = "headrace.legacy.repairs"
_NUMPY, _SCIPY, _STANDARD = f"{_HERE}.numpy_calls", f"{_HERE}.scipy_misc", f"{_HERE}.standard"


def names(old_module: str, new_module: str, listed: str) -> dict[str, str]:
    """Rows for `listed`, whose items are `name` or `old_name=new_name`."""
    pairs = (item.partition("=") for item in listed.split())
    return {f"{old_module}.{old}": f"{new_module}:{new or old}" for old, _, new in pairs}


# Names that stand in only where the installed library lacks them.
REMOVED = {
    **names("numpy", "builtins", "complex float int object str unicode=str"),
    **names(
        "numpy",
        "numpy",
        "bool8=bool_ cfloat=complex128 complex_=complex128 float_=float64 int0=intp uint0=uintp"
        " longfloat=longdouble singlecomplex=complex64 string_=bytes_ unicode_=str_ Inf=inf"
        " Infinity=inf infty=inf PINF=inf NAN=nan NaN=nan alltrue=all sometrue=any product=prod"
        " cumproduct=cumprod mat=asmatrix round_=round row_stack=vstack trapz=trapezoid rank=ndim"
        " typeDict=sctypeDict issubsctype=issubdtype",
    ),
    **names("numpy", _NUMPY, "NINF NZERO PZERO alen asfarray asscalar cast in1d msort"),
    **names("numpy", "numpy.exceptions", "AxisError ComplexWarning RankWarning"),
    **names("numpy", "numpy.exceptions", "VisibleDeprecationWarning"),
    "numpy.lib.pad": "numpy:pad",
    "numpy.math": "math",
    "numpy.warnings": "warnings",
    **names(
        "scipy",
        "numpy",
        "absolute arange argmax argmin argsort array asarray ceil concatenate cos diag dot exp eye"
        " float32 float64 floor hstack inf int32 int64 isnan linspace log log10 log2 maximum mean"
        " minimum nan ndarray newaxis ones pi power random reshape shape sin sqrt std subtract sum"
        " tanh transpose uint8 vstack where zeros",
    ),
    **names("scipy.integrate", "scipy.integrate", "cumtrapz=cumulative_trapezoid simps=simpson"),
    "scipy.integrate.trapz": "scipy.integrate:trapezoid",
    "scipy.interp": "numpy:interp",
    **names("scipy.linalg", "numpy", "tri tril triu"),
    "scipy.linalg.pinv2": "scipy.linalg:pinv",
    **names("scipy.misc", "scipy.special", "comb factorial factorial2 logsumexp"),
    "scipy.ndimage.imread": f"{_SCIPY}:imread",
    **names(
        "scipy.signal",
        "scipy.signal.windows",
        "bartlett blackman blackmanharris boxcar gaussian hamming hann hanning=hann kaiser tukey",
    ),
    **names(
        "collections",
        "collections.abc",
        "Callable Collection Container Generator Hashable ItemsView Iterable Iterator KeysView"
        " Mapping MappingView MutableMapping MutableSequence MutableSet Sequence Set Sized"
        " ValuesView",
    ),
    **names("base64", "base64", "decodestring=decodebytes encodestring=encodebytes"),
    "configparser.SafeConfigParser": "configparser:ConfigParser",
    "fractions.gcd": "math:gcd",
    **names("inspect", _STANDARD, "ArgSpec getargspec"),
    "time.clock": "time:process_time",
    "PIL.Image.ANTIALIAS": "PIL.Image:LANCZOS",
}

# Functions that do what today's do, and turn to the old behaviour only where those raise.
CHANGED = {
    **names(
        "numpy",
        _NUMPY,
        "arange array asanyarray asarray column_stack concatenate dstack fromstring hstack linspace"
        " reshape save savez savez_compressed set_printoptions shape stack sum=sum_ vstack",
    ),
    "numpy.load": f"{_HERE}.loading:load",
    **names("numpy.random", _NUMPY, "choice permutation"),
    **names("random", _STANDARD, "randint randrange sample"),
}

LOST_IN_3_12 = ("distutils", "imp")
MOVED = {
    "imp": f"{_HERE}.imp",
    **{
        f"distutils{child}": f"{_HERE}.distutils"
        for child in ("", ".dir_util", ".spawn", ".util", ".version")
    },
    "scipy.misc": _SCIPY,
    "scipy.misc.pilutil": _SCIPY,
    **{
        f"scipy.sparse.linalg.{child}": "scipy.sparse.linalg"
        for child in ("eigen", "eigen.arpack", "eigen.arpack.arpack", "dsolve", "isolve")
    },
    **{
        f"scipy.ndimage.{child}": "scipy.ndimage"
        for child in ("filters", "interpolation", "measurements", "morphology")
    },
    "sklearn.externals.joblib": "joblib",
    "sklearn.datasets.samples_generator": "sklearn.datasets",
}

_ASSERTIONS = (
    "assert_ assertAlmostEquals assertDictContainsSubset assertEquals assertItemsEqual"
    " assertNotAlmostEquals assertNotEquals assertNotRegexpMatches assertRaisesRegexp"
    " assertRegexpMatches failIf failIfEqual failUnless failUnlessEqual failUnlessRaises"
)
# The module and the class of each old method. `methods` has what stands in.
METHODS = {"isAlive": ("threading", "Thread")} | dict.fromkeys(
    _ASSERTIONS.split(), ("unittest", "TestCase")
)
COMPILED_METHODS = {
    **dict.fromkeys(["itemset", "newbyteorder", "ptp", "tostring"], ("numpy", "ndarray")),
    **dict.fromkeys(["getchildren", "getiterator"], ("xml.etree.ElementTree", "Element")),
}

PACKAGES = frozenset(name.partition(".")[0] for name in (*REMOVED, *CHANGED, *MOVED))


def describe(name: str) -> str:
    """What is done about a name in `REMOVED` or `MOVED`."""
    target = REMOVED.get(name) or MOVED[name]
    if target.startswith(_HERE):
        return "it was removed; using Headrace's own"
    current = target.replace(":", ".").removeprefix("builtins.")
    return f"it was {'moved' if name in MOVED else 'removed'}; using {current}"
