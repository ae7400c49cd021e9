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

/* Calls a function of the host, with this argument if it is not NULL. In a core module that is a
 * built-in function, which can be entered without going through Python's two layers of dispatch. */
static inline PyObject *call_host(PyObject *function, PyObject *argument) {
    if (function->ob_type == &PyCFunction_Type) {
        PyCFunctionHead *built_in = (PyCFunctionHead *)function;
        void *entry = built_in->definition->function;
        if (built_in->definition->flags == (argument ? METH_FASTCALL : METH_NOARGS))
            return argument ? ((PyObject *(*)(PyObject *, PyObject **, Py_ssize_t))entry)(built_in->self, &argument, 1)
                            : ((PyObject *(*)(PyObject *, PyObject *))entry)(built_in->self, NULL);
    }
    return argument ? call_one(function, argument) : PyObject_Vectorcall(function, NULL, 0, NULL);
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
static PyObject *send_info_name, *name_name, *node_name;
