/* Status, and the two constructors that a filter calls for each node. Twin: kubesched/_objects/status.py. */
enum { UNSCHEDULABLE = 2, UNSCHEDULABLE_AND_UNRESOLVABLE = 3 };

typedef struct {
    PyObject base;
    int _code;
    PyObject *_reason, *_timeout;
} Status;

static inline PyObject *reject(int code, PyObject **args, Py_ssize_t count, PyObject *names) {
    if (count == 1 && !names && args[0]->ob_type == &PyUnicode_Type) {
        Status *status = allocate(status_type);
        if (status) status->_code = code, status->_reason = hold(args[0]), status->_timeout = Py_None;
        return AS_OBJECT(status);
    }
    Py_ssize_t given = count + (names ? PyTuple_Size(names) : 0);
    if (given > 1) return fail(PyExc_TypeError, "a status takes one reason");
    /* A small int is immortal. */
    PyObject *arguments[] = {PyLong_FromLong(code), given ? args[0] : NULL};
    return PyObject_Vectorcall(status_type, arguments, 1 + count, names);
}

static PyObject *unschedulable(void *unused, PyObject **args, Py_ssize_t count, PyObject *names) {
    return reject(UNSCHEDULABLE, args, count, names);
}

static PyObject *unresolvable(void *unused, PyObject **args, Py_ssize_t count, PyObject *names) {
    return reject(UNSCHEDULABLE_AND_UNRESOLVABLE, args, count, names);
}

static void status_dealloc(Status *self) {
    drop_all(&self->_reason, self + 1);
    release(self, status_dealloc);
}

/* Plain functions, which the interpreter calls directly. It does not do that for static methods. */
static PyMethodDef status_constructors[] = {
    {"unschedulable", unschedulable, METH_FASTCALL | METH_KEYWORDS},
    {"unschedulable_and_unresolvable", unresolvable, METH_FASTCALL | METH_KEYWORDS},
    {0},
};

static int add_status_constructors(void) {
    for (PyMethodDef *each = status_constructors; each->name; each++) {
        PyObject *function = PyCMethod_New(each, NULL, NULL, NULL);
        int result = function ? PyObject_SetAttrString(status_type, each->name, function) : -1;
        drop(function);
        if (result < 0) return -1;
    }
    return 0;
}

static PyType_Slot status_slots[] = {
    {Py_tp_dealloc, status_dealloc},
    {Py_tp_members,
     (PyMemberDef[]){
         {"_code", Py_T_INT, offsetof(Status, _code)},
         OBJECT_MEMBER(Status, _reason),
         OBJECT_MEMBER(Status, _timeout),
         {0},
     }},
    {0},
};
