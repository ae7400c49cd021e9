/* Values that were decoded lately, by their bytes. Nodes repeat most of their keys, labels and
 * amounts, and finding one again is far cheaper than making and freeing it.
 *
 * Only immutable values are kept. Each lives until another takes its place in the table.
 */
enum { RECENT_BITS = 9, LONGEST_RECENT = 36 };

typedef struct {
    PyObject *convert, *value; /* `convert` is None for text. */
    Py_ssize_t length;
    uint8_t bytes[LONGEST_RECENT];
} Recent;

static Recent recent_values[1 << RECENT_BITS];

static PyObject *converted(PyObject *convert, Span span) {
    if (convert == Py_None) return text_of(span);
    PyObject *data = PyBytes_FromStringAndSize(span.at, span.end - span.at);
    PyObject *value = data ? call_one(convert, data) : NULL;
    drop(data);
    return value;
}

static inline Recent *place_of(Span span) {
    Py_ssize_t length = span.end - span.at;
    uint64_t hash = length;
    if (length >= WORD) hash += word_at(span.at) * 31 + word_at(span.end - WORD);
    else while (span.at < span.end) hash = hash << 8 | *span.at++;
    return &recent_values[hash * 0x9E3779B97F4A7C15 >> (64 - RECENT_BITS)];
}

/* Returns the bytes as text if `convert` is None, and otherwise `convert(bytes)`. */
static PyObject *value_of(PyObject *convert, Span span) {
    Py_ssize_t length = span.end - span.at;
    if (length > LONGEST_RECENT) return converted(convert, span);
    Recent *place = place_of(span);
    if (place->convert == convert && spans_equal(span, (Span){place->bytes, place->bytes + place->length}))
        return hold(place->value);
    PyObject *value = converted(convert, span);
    if (!value) return NULL;
    PyObject *old_convert = place->convert, *old_value = place->value;
    place->convert = hold(convert), place->value = hold(value), place->length = length;
    __builtin_memcpy(place->bytes, span.at, length);
    drop(old_convert);
    drop(old_value);
    return value;
}
