import pytest

from kubesched_host import golang


# The answers are those of Go 1.26.
@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("hi", "hi%!(EXTRA <nil>)"),
        ("100%% x", "100% x%!(EXTRA <nil>)"),
        ("%s", "%!s(<nil>)"),
        ("%v and %d", "<nil> and %!d(MISSING)"),
        ("50%", "50%!(NOVERB)%!(EXTRA <nil>)"),
        ("%!", "%!!(<nil>)"),
        ("%5d|%-7v|%T", "%!d(<nil>)|%!v(MISSING)|%!T(MISSING)"),
        ("%.0s", "%!s(<nil>)"),
        ("a%.0vb", "a<nil>b"),
        ("%T x", "<nil> x"),
        ("%é", "%!é(<nil>)"),
        ("% d", "%!d(<nil>)"),
        ("%.2T", "<nil>"),
        ("%.0T", "<nil>"),
        ("%5%", "%%!(EXTRA <nil>)"),
        ("%w", "%!w(<nil>)"),
        ("%p", "%!p(<nil>)"),
    ],
)
def test_sprintf_with_a_stray_nil(template, expected):
    assert golang.sprintf_nil(template) == expected


def test_json_is_compact_and_escapes_html():
    written = golang.marshal({"a<b>&": ["é\u2028", '"\\\n\x01\x7f'], "n": None})
    expected = r'{"a\u003cb\u003e\u0026":["é\u2028","\"\\\n\u0001' + '\x7f"],"n":null}'
    assert written == expected.encode()


@pytest.mark.parametrize(
    ("milliseconds", "expected"),
    [(0, "0s"), (999, "999ms"), (1500, "1.5s"), (59_999, "59.999s"), (900_000, "15m0s")],
)
def test_duration(milliseconds, expected):
    assert golang.duration(milliseconds) == expected
