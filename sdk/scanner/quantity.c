/* Making, comparing, adding and dividing quantities. Twin: kubesched/_objects/quantity.py. */
enum { DECIMAL = 0 };

typedef struct {
    PyObject base;
    PyObject *_nanos, *_notation, *_source;
} Quantity;

typedef PyObject *Operation(PyObject *, PyObject *);

static PyObject *nanos_per_unit, *nanos_per_milli, *no_text;

/* One that was allocated but never given an amount does not count. */
static inline int is_quantity(PyObject *object) {
    return (object->ob_type == quantity_type || PyType_IsSubtype(object->ob_type, quantity_type)) &&
           ((Quantity *)object)->_nanos && ((Quantity *)object)->_notation;
}

static inline int is_amount(PyObject *object) {
    return is_quantity(object) || PyType_IsSubtype(object->ob_type, &PyLong_Type);
}

static inline PyObject *nanos_of(PyObject *amount) {
    return is_quantity(amount) ? hold(((Quantity *)amount)->_nanos) : PyNumber_Multiply(amount, nanos_per_unit);
}

/* Takes over the reference to `nanos`, which may be NULL after an error. */
static PyObject *new_quantity(PyObject *nanos, PyObject *notation) {
    Quantity *self = nanos ? allocate(quantity_type) : NULL;
    if (!self) return drop(nanos), NULL;
    self->_nanos = nanos, self->_notation = hold(notation), self->_source = hold(no_text);
    return AS_OBJECT(self);
}

static PyObject *quantity_call(PyObject *type, PyObject **args, size_t flagged_count, PyObject *names) {
    size_t count = flagged_count & ~PY_VECTORCALL_ARGUMENTS_OFFSET, given = count + (names ? SIZE(names) : 0);
    /* A small int is immortal. */
    if (!given) return new_quantity(PyLong_FromLong(0), PyLong_FromLong(DECIMAL));
    if (given > 1) return fail(PyExc_TypeError, "a Quantity takes one amount");
    if (count && args[0]->ob_type == &PyLong_Type) return new_quantity(nanos_of(args[0]), PyLong_FromLong(DECIMAL));
    PyObject *twin = PyObject_GetAttr(type, __new___name), *arguments[] = {type, args[0]};
    PyObject *result = twin ? PyObject_Vectorcall(twin, arguments, 1 + count, names) : NULL;
    drop(twin);
    return result;
}

static int quantity_bool(PyObject *self) {
    return is_quantity(self) ? PyObject_IsTrue(((Quantity *)self)->_nanos) : 0;
}

static PyObject *quantity_compare(PyObject *self, PyObject *other, int operation) {
    if (!is_quantity(self)) return &_Py_NotImplementedStruct;
    if (!is_amount(other)) {
        if (operation != Py_EQ && operation != Py_NE) return &_Py_NotImplementedStruct;
        return PyObject_CallMethod(self, "_not_comparable", "(O)", other);
    }
    PyObject *nanos = nanos_of(other);
    PyObject *result = nanos ? PyObject_RichCompare(((Quantity *)self)->_nanos, nanos, operation) : NULL;
    drop(nanos);
    return result;
}

static PyObject *combine(Operation *operation, PyObject *left, PyObject *right) {
    if (!is_amount(left) || !is_amount(right)) return &_Py_NotImplementedStruct;
    PyObject *like = is_quantity(right) && !quantity_bool(left) ? right : left;
    PyObject *one = nanos_of(left), *other = one ? nanos_of(right) : NULL;
    PyObject *nanos = other ? operation(one, other) : NULL;
    drop(one);
    drop(other);
    return new_quantity(nanos, ((Quantity *)like)->_notation);
}

static PyObject *quantity_add(PyObject *left, PyObject *right) { return combine(PyNumber_Add, left, right); }

static PyObject *quantity_subtract(PyObject *left, PyObject *right) {
    return combine(PyNumber_Subtract, left, right);
}

static inline PyObject *divide(Operation *operation, PyObject *left, PyObject *right) {
    if (!is_quantity(left) || !is_quantity(right)) return &_Py_NotImplementedStruct;
    return operation(((Quantity *)left)->_nanos, ((Quantity *)right)->_nanos);
}

static PyObject *quantity_ratio(PyObject *left, PyObject *right) { return divide(PyNumber_TrueDivide, left, right); }

static PyObject *quantity_fits(PyObject *left, PyObject *right) { return divide(PyNumber_FloorDivide, left, right); }

/* Divides by `*step`, rounding away from zero. */
static PyObject *quantity_in_steps(Quantity *self, PyObject **step) {
    if (!is_quantity(AS_OBJECT(self))) return fail(PyExc_TypeError, "the quantity has no amount");
    if (PyObject_RichCompareBool(self->_nanos, PyLong_FromLong(0), Py_GT) != 1)
        return PyNumber_FloorDivide(self->_nanos, *step);
    PyObject *result = PyNumber_Negative(self->_nanos);
    if (result) replace(&result, PyNumber_FloorDivide(result, *step));
    if (result) replace(&result, PyNumber_Negative(result));
    return result;
}

static void quantity_dealloc(Quantity *self) {
    drop_all(&self->_nanos, self + 1);
    release(self, quantity_dealloc);
}

static PyType_Slot quantity_slots[] = {
    {Py_tp_dealloc, quantity_dealloc},
    {Py_tp_vectorcall, quantity_call},
    {Py_tp_richcompare, quantity_compare},
    {Py_nb_bool, quantity_bool},
    {Py_nb_add, quantity_add},
    {Py_nb_subtract, quantity_subtract},
    {Py_nb_true_divide, quantity_ratio},
    {Py_nb_floor_divide, quantity_fits},
    {Py_tp_getset,
     (PyGetSetDef[]){
         {"value", quantity_in_steps, .closure = &nanos_per_unit},
         {"milli_value", quantity_in_steps, .closure = &nanos_per_milli},
         {0},
     }},
    {Py_tp_members,
     (PyMemberDef[]){
         OBJECT_MEMBER(Quantity, _nanos),
         OBJECT_MEMBER(Quantity, _notation),
         OBJECT_MEMBER(Quantity, _source),
         {0},
     }},
    {0},
};
