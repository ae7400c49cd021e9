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
    /* _Py_Dealloc would add a guard against deep nesting, which Python's containers apply anyway. */
    if (object && object->ob_refcnt < IMMORTAL && --object->ob_refcnt == 0)
        ((PyTypeHead *)object->ob_type)->dealloc(object);
}

static inline void replace(PyObject **slot, PyObject *value) {
    PyObject *old = *slot;
    *slot = value;
    drop(old);
}

static inline Py_ssize_t size_of(PyObject *type) { return ((PyTypeHead *)type)->basicsize; }

/* Returns a zeroed instance of one of this module's types, but not of a Python subclass. */
static inline void *allocate(PyObject *type) {
    Py_ssize_t words = (size_of(type) + WORD - 1) / WORD;
    volatile uint64_t *memory = PyObject_Malloc(words * WORD);
    if (!memory) return PyErr_NoMemory();
    /* Not memset, which wazero turns into a series of calls. */
    while (--words) memory[words] = 0;
    *AS_OBJECT(memory) = (PyObject){1, hold(type)};
    return AS_OBJECT(memory);
}

/* Frees an object, from the `dealloc` of its C type. A Python subclass has another `dealloc`. */
static inline void release(void *pointer, void *dealloc) {
    PyObject *type = AS_OBJECT(pointer)->ob_type;
    if (((PyTypeHead *)type)->dealloc == dealloc) PyObject_Free(pointer);
    else ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(pointer);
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

/* Calls a function of the host. In a core module that is a built-in function, which can be entered
 * without going through Python's two layers of dispatch. */
static inline PyObject *call_host_with(PyObject *function, PyObject **arguments, Py_ssize_t count) {
    if (function->ob_type == &PyCFunction_Type) {
        PyCFunctionHead *built_in = (PyCFunctionHead *)function;
        void *entry = built_in->definition->function;
        if (built_in->definition->flags == (count ? METH_FASTCALL : METH_NOARGS))
            return count ? ((PyObject *(*)(PyObject *, PyObject **, Py_ssize_t))entry)(built_in->self, arguments, count)
                         : ((PyObject *(*)(PyObject *, PyObject *))entry)(built_in->self, NULL);
    }
    return PyObject_Vectorcall(function, arguments, count, NULL);
}

/* The same, with this argument if it is not NULL. */
static inline PyObject *call_host(PyObject *function, PyObject *argument) {
    return call_host_with(function, &argument, argument != NULL);
}

static PyObject *fail(PyObject *kind, const char *message) {
    PyErr_SetString(kind, message);
    return NULL;
}

static inline Span span_in(PyObject *bytes) {
    PyBytesHead *head = (PyBytesHead *)bytes;
    return (Span){head->bytes, head->bytes + head->size};
}

static inline int span_of(PyObject *bytes, Span *span) {
    if (bytes->ob_type == &PyBytes_Type) return *span = span_in(bytes), 0;
    Py_ssize_t length;
    if (PyBytes_AsStringAndSize(bytes, &span->at, &length) < 0) return -1;
    span->end = span->at + length;
    return 0;
}

/* Finds the UTF-8 of a str. Returns 0, with no exception, for anything else or a lone surrogate. */
static inline int utf8_of(PyObject *text, Span *span) {
    PyTextHead *head = (PyTextHead *)text;
    if (text->ob_type == &PyUnicode_Type && (head->state & COMPACT_ASCII) == COMPACT_ASCII)
        return *span = (Span){head->bytes, head->bytes + head->size}, 1;
    const uint8_t *at;
    Py_ssize_t length;
    if (!(at = PyUnicode_AsUTF8AndSize(text, &length))) return PyErr_Clear(), 0;
    *span = (Span){at, at + length};
    return 1;
}

#define HIGH_BITS 0x8080808080808080

/* Copies at least a word's worth of bytes, and returns all their bits together. */
static inline uint64_t copy_words(uint8_t *to, Span from) {
    uint64_t bits = 0;
    for (Py_ssize_t at = from.end - from.at; at > 0;) {
        at = at > WORD ? at - WORD : 0;
        uint64_t word = word_at(from.at + at);
        __builtin_memcpy(to + at, &word, WORD);
        bits |= word;
    }
    return bits;
}

static PyObject *text_of(Span span) {
    if (span.end - span.at >= WORD) { /* Nearly all text is ASCII, so try that first. */
        PyTextHead *text = (PyTextHead *)PyUnicode_New(span.end - span.at, 0x7f);
        if (!text || !(copy_words(text->bytes, span) & HIGH_BITS)) return AS_OBJECT(text);
        drop(text);
    }
    return PyUnicode_DecodeUTF8(span.at, span.end - span.at, "replace");
}

#define SIZE(tuple) (((PyTupleHead *)(tuple))->size)
#define ITEMS(tuple) (((PyTupleHead *)(tuple))->items)

/* Returns a built-in function that is given `twin`, to call for what it does not handle. */
#define STAND_IN(name, function)                                                     \
    static PyObject *name(PyObject *module, PyObject *twin) {                        \
        static PyMethodDef definition = {#name, function, METH_FASTCALL | METH_KEYWORDS}; \
        return PyCMethod_New(&definition, twin, NULL, NULL);                         \
    }

static PyObject *message_type, *field_type, *map_type, *items_type;
static PyObject *quantity_type, *status_type, *state_type, *cycle_type, *node_info_type, *node_export_type;
/* Python objects, given by `link`. */
static PyObject *pod_type, *node_type, *current_log;

/* Interned when the module loads. */
#define NAMES(X) \
    X(__new__) X(_cycle) X(_fetch_pod) X(effect) X(effects) X(key) X(labels) X(metadata) X(name) \
    X(node) X(operator) X(send_info) X(spec) X(taints) X(tolerations) X(value)
#define DECLARE_NAME(text) static PyObject *text##_name;
NAMES(DECLARE_NAME)
