/* The part of CPython 3.14's C API that this module uses, for wasm32.
 *
 * Declared here so that the module builds with no CPython headers and no WASI sysroot. Apart from
 * PyContextVar_Get, PyDict_SetDefaultRef, PyMethod_Type, PyUnicode_New and the `Head` structs, all of
 * it is in the stable ABI.
 * https://docs.python.org/3/c-api/stable.html
 */
#include <stddef.h>
#include <stdint.h>

typedef intptr_t Py_ssize_t;
typedef struct PyObject {
    Py_ssize_t ob_refcnt;
    struct PyObject *ob_type;
} PyObject;
typedef struct {
    PyObject base;
    Py_ssize_t size;
    const char *name;
    Py_ssize_t basicsize, itemsize;
    void (*dealloc)(PyObject *);
} PyTypeHead;
typedef struct { PyObject base; Py_ssize_t size, hash; uint8_t bytes[]; } PyBytesHead;
typedef struct { PyObject base; Py_ssize_t size, hash; PyObject *items[]; } PyTupleHead;
/* `bytes` is there only if `state` has both bits of COMPACT_ASCII. */
typedef struct { PyObject base; Py_ssize_t size, hash; uint32_t state; uint8_t bytes[]; } PyTextHead;
enum { COMPACT_ASCII = 0x60 };

typedef struct { const char *name; void *function; int flags; const char *doc; } PyMethodDef;
typedef struct { PyObject base; PyMethodDef *definition; PyObject *self; } PyCFunctionHead;
typedef struct { PyObject base, *function, *self; } PyMethodHead;
typedef struct { const char *name; void *get, *set; const char *doc; void *closure; } PyGetSetDef;
typedef struct { const char *name; int type; Py_ssize_t offset; int flags; const char *doc; } PyMemberDef;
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
enum {
    METH_VARARGS = 0x1,
    METH_KEYWORDS = 0x2,
    METH_NOARGS = 0x4,
    METH_O = 0x8,
    METH_CLASS = 0x10,
    METH_FASTCALL = 0x80,
};
enum { Py_EQ = 2, Py_NE = 3, Py_GT = 4 };
enum { Py_T_INT = 1, Py_T_BOOL = 14, Py_T_OBJECT_EX = 16, Py_T_PYSSIZET = 19, Py_READONLY = 1 };
enum {
    Py_mp_subscript = 5,
    Py_nb_add = 7,
    Py_nb_bool = 9,
    Py_nb_floor_divide = 12,
    Py_nb_subtract = 36,
    Py_nb_true_divide = 37,
    Py_sq_contains = 41,
    Py_tp_dealloc = 52,
    Py_tp_descr_get = 54,
    Py_tp_getattro = 58,
    Py_tp_init = 60,
    Py_tp_iter = 62,
    Py_tp_methods = 64,
    Py_tp_new = 65,
    Py_tp_richcompare = 67,
    Py_tp_members = 72,
    Py_tp_getset = 73,
    Py_tp_free = 74,
    Py_tp_vectorcall = 82,
};
#define PY_VECTORCALL_ARGUMENTS_OFFSET ((size_t)1 << 31)

extern PyObject _Py_NoneStruct, _Py_NotImplementedStruct, PyLong_Type, PyUnicode_Type;
extern PyObject PyBytes_Type, PyCFunction_Type, PyDict_Type, PyList_Type, PyMethod_Type, PyTuple_Type;
extern PyObject *PyExc_KeyError, *PyExc_TypeError, *PyExc_ValueError;
#define Py_None (&_Py_NoneStruct)

int PyArg_ParseTuple(PyObject *, const char *, ...);
PyObject *PyBool_FromLong(long);
int PyBytes_AsStringAndSize(PyObject *, const uint8_t **, Py_ssize_t *);
PyObject *PyBytes_FromStringAndSize(const uint8_t *, Py_ssize_t);
PyObject *PyCMethod_New(PyMethodDef *, PyObject *, PyObject *, PyObject *);
int PyContextVar_Get(PyObject *, PyObject *, PyObject **);
void PyDict_Clear(PyObject *);
int PyDict_GetItemRef(PyObject *, PyObject *, PyObject **);
PyObject *PyDict_New(void);
int PyDict_SetDefaultRef(PyObject *, PyObject *, PyObject *, PyObject **);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
Py_ssize_t PyDict_Size(PyObject *);
void PyErr_Clear(void);
PyObject *PyErr_GetRaisedException(void);
PyObject *PyErr_NoMemory(void);
PyObject *PyErr_Occurred(void);
void PyErr_SetObject(PyObject *, PyObject *);
void PyErr_SetRaisedException(PyObject *);
void PyErr_SetString(PyObject *, const char *);
int PyGILState_Ensure(void);
void PyGILState_Release(int);
int PyList_Append(PyObject *, PyObject *);
PyObject *PyList_New(Py_ssize_t);
long PyLong_AsLong(PyObject *);
long long PyLong_AsLongLong(PyObject *);
long PyLong_AsLongAndOverflow(PyObject *, int *);
PyObject *PyLong_FromLong(long);
PyObject *PyLong_FromLongLong(long long);
int PyModule_AddType(PyObject *, PyObject *);
PyObject *PyModule_Create2(PyModuleDef *, int);
PyObject *PyNumber_Add(PyObject *, PyObject *);
PyObject *PyNumber_FloorDivide(PyObject *, PyObject *);
PyObject *PyNumber_Multiply(PyObject *, PyObject *);
PyObject *PyNumber_Negative(PyObject *);
PyObject *PyNumber_Subtract(PyObject *, PyObject *);
PyObject *PyNumber_TrueDivide(PyObject *, PyObject *);
PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
void PyObject_ClearWeakRefs(PyObject *);
void PyObject_Free(void *);
PyObject *PyObject_GenericGetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
PyObject *PyObject_GetItem(PyObject *, PyObject *);
PyObject *PyObject_GetIter(PyObject *);
int PyObject_IsTrue(PyObject *);
void *PyObject_Malloc(size_t);
PyObject *PyObject_RichCompare(PyObject *, PyObject *, int);
int PyObject_RichCompareBool(PyObject *, PyObject *, int);
int PyObject_SetAttrString(PyObject *, const char *, PyObject *);
PyObject *PyObject_Str(PyObject *);
PyObject *PyObject_Vectorcall(PyObject *, PyObject *const *, size_t, PyObject *);
int PySequence_Contains(PyObject *, PyObject *);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
PyObject *PyTuple_New(Py_ssize_t);
PyObject *PyTuple_Pack(Py_ssize_t, ...);
Py_ssize_t PyTuple_Size(PyObject *);
PyObject *PyType_FromSpecWithBases(PyType_Spec *, PyObject *);
void *PyType_GetSlot(PyObject *, int);
int PyType_IsSubtype(PyObject *, PyObject *);
const uint8_t *PyUnicode_AsUTF8AndSize(PyObject *, Py_ssize_t *);
PyObject *PyUnicode_DecodeUTF8(const uint8_t *, Py_ssize_t, const char *);
Py_ssize_t PyUnicode_GetLength(PyObject *);
PyObject *PyUnicode_InternFromString(const char *);
PyObject *PyUnicode_New(Py_ssize_t, uint32_t);
