/* Values that were decoded lately, by their bytes. Nodes repeat most of their keys, labels, amounts,
 * taints and images, and finding one again is far cheaper than making and freeing it.
 *
 * Only immutable values are kept. Each lives until another takes its place in the table.
 */
enum { RECENT_BITS = 11, LONGEST_RECENT = 256, LONGEST_RECENT_TEXT = 36 };

/* Makes a value of a bytes object. `kind` tells apart the values that the same bytes could make. */
typedef PyObject *Make(PyObject *kind, PyObject *data);

typedef struct { PyObject *kind, *data, *value; } Recent;

static Recent recent_values[1 << RECENT_BITS];

static inline Recent *place_of(Span span) {
    const uint64_t golden = 0x9E3779B97F4A7C15;
    uint64_t hash = span.end - span.at;
    if (hash < WORD) {
        while (span.at < span.end) hash = hash << 8 | *span.at++;
    } else {
        for (; span.at < span.end - WORD; span.at += WORD) hash = (hash >> 29 ^ hash ^ word_at(span.at)) * golden;
        hash ^= hash >> 29 ^ word_at(span.end - WORD);
    }
    return &recent_values[hash * golden >> (64 - RECENT_BITS)];
}

static __attribute__((noinline)) PyObject *make_recent(Recent *place, Make *make, PyObject *kind, Span span) {
    PyObject *data = PyBytes_FromStringAndSize(span.at, span.end - span.at);
    PyObject *value = data ? make(kind, data) : NULL;
    if (!value || !place) return drop(data), value;
    Recent old = *place;
    *place = (Recent){hold(kind), data, hold(value)};
    drop_all(&old.kind, &old + 1);
    return value;
}

static inline __attribute__((always_inline)) PyObject *recent(Make *make, PyObject *kind, Span span) {
    Recent *place = span.end - span.at <= LONGEST_RECENT ? place_of(span) : NULL;
    if (place && place->kind == kind && spans_equal(span, span_in(place->data))) return hold(place->value);
    return make_recent(place, make, kind, span);
}

static PyObject *make_text(PyObject *kind, PyObject *data) { return text_of(span_in(data)); }

/* Long text, such as a name or a UID, is seldom met twice. */
static PyObject *recent_text(Span span) {
    return span.end - span.at > LONGEST_RECENT_TEXT ? text_of(span) : recent(make_text, Py_None, span);
}
