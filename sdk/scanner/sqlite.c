/* Has SQLite ask Python for the date. Only kubesched_build/guest/sql.py calls this; it has no twin.
 *
 * libpython exports none of SQLite's symbols, so a connection leads the way to its systems.
 * https://www.sqlite.org/c3ref/vfs.html
 */
typedef struct Vfs {
    int version, file_size, longest_path;
    struct Vfs *next;
    void *others[14];
    int (*current_time_int64)(struct Vfs *, int64_t *);
} Vfs;

typedef struct { PyObject base; struct { Vfs *vfs; } *database; } Connection;

static PyObject *sql_clock;

static int sql_time(Vfs *vfs, int64_t *result) {
    int state = PyGILState_Ensure();
    PyObject *now = PyObject_Vectorcall(sql_clock, NULL, 0, NULL);
    *result = now ? PyLong_AsLongLong(now) : 0;
    drop(now);
    PyErr_Clear();
    PyGILState_Release(state);
    return *result <= 0;
}

static PyObject *set_sql_clock(PyObject *module, PyObject *args) {
    Connection *connection;
    if (!PyArg_ParseTuple(args, "OO", &connection, &sql_clock)) return NULL;
    hold(sql_clock); /* For good. */
    for (Vfs *vfs = connection->database->vfs; vfs; vfs = vfs->next) vfs->current_time_int64 = sql_time;
    return Py_None;
}
