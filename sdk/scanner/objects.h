/* Reference counting, allocation and calls, inlined: a function call is dear under wazero.
 *
 * No type here joins garbage collection, which would double the cost of its short-lived objects.
 * The only reference cycles they form pass through a Cycle, which breaks them when it closes.
 */
#define AS_OBJECT(pointer) ((PyObject *)(pointer))
#define OBJECT_MEMBER(type, name) {#name, Py_T_OBJECT_EX, offsetof(type, name)}

/* A count of this much or more marks an immortal object. */
enum { IMMORTAL = 1 << 30 };

static inline PyObject *hold(void *pointer) {
    PyObject *object = pointer;
    if (object->ob_refcnt < IMMORTAL) object->ob_refcnt++;
    return object;
}

static inline void drop(void *pointer) {
    PyObject *object = pointer;
    if (object && object->ob_refcnt < IMMORTAL && --object->ob_refcnt == 0) _Py_Dealloc(object);
}

static inline void replace(PyObject **slot, PyObject *value) {
    PyObject *old = *slot;
    *slot = value;
    drop(old);
}

static inline Py_ssize_t size_of(PyObject *type) { return ((PyTypeHead *)type)->basicsize; }

/* The guest's CPython has no small-object allocator, so a few dead objects of each size are kept.
 * A spare's `ob_type` is the next one, and its `ob_refcnt` is the length of the list. */
enum { LARGEST_SPARE = 256, MOST_SPARES = 16 };
static PyObject *spares[LARGEST_SPARE / sizeof(void *) + 1];

static inline PyObject **spares_for(Py_ssize_t size) {
    return size <= LARGEST_SPARE ? &spares[size / sizeof(void *)] : NULL;
}

/* Returns a zeroed instance of one of this module's types, but not of a Python subclass. */
static inline void *allocate(PyObject *type) {
    PyObject **list = spares_for(size_of(type)), *object = list ? *list : NULL;
    if (object) *list = object->ob_type;
    else if (!(object = PyObject_Malloc(size_of(type)))) return PyErr_NoMemory();
    __builtin_memset(object, 0, size_of(type));
    *object = (PyObject){1, hold(type)};
    return object;
}

/* Frees an object, from the `dealloc` of its C type. A Python subclass has another `dealloc`. */
static inline void release(void *pointer, void *dealloc) {
    PyObject *object = pointer, *type = object->ob_type, **list = spares_for(size_of(type));
    Py_ssize_t length = list && *list ? (*list)->ob_refcnt : 0;
    if (list && length < MOST_SPARES && ((PyTypeHead *)type)->dealloc == dealloc) {
        *object = (PyObject){length + 1, *list};
        *list = object;
    } else {
        ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(pointer);
    }
    drop(type);
}

/* Drops every reference from `first` up to `end`. */
static inline void drop_all(PyObject **first, void *end) {
    for (; first < (PyObject **)end; first++) drop(*first);
}

static inline PyObject *call_one(PyObject *function, PyObject *argument) {
    PyObject *arguments[] = {NULL, argument};
    return PyObject_Vectorcall(function, arguments + 1, 1 | PY_VECTORCALL_ARGUMENTS_OFFSET, NULL);
}

static PyObject *fail(PyObject *kind, const char *message) {
    PyErr_SetString(kind, message);
    return NULL;
}

static inline int span_of(PyObject *bytes, Span *span) {
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(bytes, &span->at, &length) < 0) return -1;
    span->end = span->at + length;
    return 0;
}

/* Finds the UTF-8 of a str. Returns 0, with no exception, for anything else or a lone surrogate. */
static inline int utf8_of(PyObject *text, Span *span) {
    Py_ssize_t length;
    if (!(span->at = PyUnicode_AsUTF8AndSize(text, &length))) return PyErr_Clear(), 0;
    span->end = span->at + length;
    return 1;
}

static inline PyObject *text_of(Span span) {
    return PyUnicode_DecodeUTF8(span.at, span.end - span.at, "replace");
}

static PyObject *message_type, *field_type, *map_type;
static PyObject *quantity_type, *status_type, *cycle_type, *node_info_type, *node_export_type;
/* Python objects, given by `link`. */
static PyObject *pod_type, *node_type, *current_log;
static PyObject *send_info_name;
