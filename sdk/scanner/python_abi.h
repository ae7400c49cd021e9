/* The part of CPython's stable ABI that the scanner uses.
 *
 * Declared here so that the scanner builds with no CPython headers and no WASI sysroot, and so
 * that one source serves the guest's CPython and whichever one runs the native tests.
 * https://docs.python.org/3/c-api/stable.html
 */
#include <stddef.h>
#include <stdint.h>

typedef intptr_t Py_ssize_t;
typedef struct PyObject {
    Py_ssize_t ob_refcnt;
    struct PyObject *ob_type;
} PyObject;

typedef struct { const char *name; void *function; int flags; const char *doc; } PyMethodDef;
typedef struct { int slot; void *value; } PyType_Slot;
typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PyType_Slot *slots;
} PyType_Spec;
typedef struct {
    PyObject base;
    void *init;
    Py_ssize_t index;
    PyObject *copy;
    const char *name, *doc;
    Py_ssize_t size;
    void *methods, *slots, *traverse, *clear, *free;
} PyModuleDef;

enum { PYTHON_ABI_VERSION = 3, Py_TPFLAGS_BASETYPE = 1 << 10 };
enum { METH_VARARGS = 0x1, METH_NOARGS = 0x4, METH_FASTCALL = 0x80 };
enum {
    Py_mp_subscript = 5,
    Py_sq_contains = 41,
    Py_tp_dealloc = 52,
    Py_tp_descr_get = 54,
    Py_tp_methods = 64,
    Py_tp_new = 65,
    Py_tp_free = 74,
};

extern PyObject _Py_NoneStruct, _Py_TrueStruct;
extern PyObject *PyExc_KeyError, *PyExc_TypeError, *PyExc_ValueError;
#define Py_None (&_Py_NoneStruct)
#define Py_True (&_Py_TrueStruct)

void Py_DecRef(PyObject *);
PyObject *Py_NewRef(PyObject *);
int PyArg_ParseTuple(PyObject *, const char *, ...);
PyObject *PyBool_FromLong(long);
int PyBytes_AsStringAndSize(PyObject *, const uint8_t **, Py_ssize_t *);
PyObject *PyBytes_FromStringAndSize(const uint8_t *, Py_ssize_t);
int PyDict_Contains(PyObject *, PyObject *);
PyObject *PyDict_New(void);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
void PyErr_Clear(void);
PyObject *PyErr_Occurred(void);
void PyErr_SetObject(PyObject *, PyObject *);
void PyErr_SetString(PyObject *, const char *);
int PyList_Append(PyObject *, PyObject *);
PyObject *PyList_AsTuple(PyObject *);
PyObject *PyList_New(Py_ssize_t);
long PyLong_AsLong(PyObject *);
PyObject *PyLong_FromLongLong(long long);
int PyModule_AddObjectRef(PyObject *, const char *, PyObject *);
PyObject *PyModule_Create2(PyModuleDef *, int);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
int PyObject_GenericSetAttr(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
PyObject *PyTuple_Pack(Py_ssize_t, ...);
Py_ssize_t PyTuple_Size(PyObject *);
PyObject *PyType_FromSpec(PyType_Spec *);
PyObject *PyType_GenericAlloc(PyObject *, Py_ssize_t);
void *PyType_GetSlot(PyObject *, int);
const uint8_t *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
PyObject *PyUnicode_DecodeUTF8(const uint8_t *, Py_ssize_t, const char *);
PyObject *PyUnicode_InternFromString(const char *);
