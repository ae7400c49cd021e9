/* Comparing quantities. Twin: kubesched/_objects/quantity.py. */
enum { NANOS_PER_UNIT = 1000000000 };

typedef struct {
    PyObject base;
    PyObject *_nanos, *_notation, *_source;
} Quantity;

static PyObject *quantity_compare(Quantity *self, PyObject *other, int operation) {
    PyObject *nanos;
    if (PyType_IsSubtype(other->ob_type, quantity_type)) {
        if ((nanos = ((Quantity *)other)->_nanos)) hold(nanos);
    } else if (PyType_IsSubtype(other->ob_type, &PyLong_Type)) {
        PyObject *unit = PyLong_FromLong(NANOS_PER_UNIT);
        nanos = unit ? PyNumber_Multiply(other, unit) : NULL;
        drop(unit);
        if (!nanos) return NULL;
    } else {
        return &_Py_NotImplementedStruct;
    }
    PyObject *result = nanos && self->_nanos ? PyObject_RichCompare(self->_nanos, nanos, operation)
                                             : fail(PyExc_TypeError, "the quantity has no amount");
    drop(nanos);
    return result;
}

static void quantity_dealloc(Quantity *self) {
    drop_all(&self->_nanos, self + 1);
    release(self, quantity_dealloc);
}

static PyType_Slot quantity_slots[] = {
    {Py_tp_dealloc, quantity_dealloc},
    {Py_tp_richcompare, quantity_compare},
    {Py_tp_members,
     (PyMemberDef[]){
         OBJECT_MEMBER(Quantity, _nanos),
         OBJECT_MEMBER(Quantity, _notation),
         OBJECT_MEMBER(Quantity, _source),
         {0},
     }},
    {0},
};
