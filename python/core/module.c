/* The functions of pellucid._core. _core.pyi gives their signatures. */
#include "core.h"

static const char PRIOR[] = "pellucid.prior", LPIPS[] = "pellucid.lpips",
                  CALIBRATION[] = "pellucid.calibration";

/* Messages can quote file names, and can be cut in the middle of a character. */
static PyObject *decode(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
}

static PyObject *exception_for(pel_status status)
{
    switch (status) {
    case PEL_ERR_ARGUMENT:
    case PEL_ERR_SHAPE:
    case PEL_ERR_LIMIT:
    case PEL_ERR_FORMAT:
    case PEL_ERR_UNSUPPORTED:
        return PyExc_ValueError;
    case PEL_ERR_MEMORY:
        return PyExc_MemoryError;
    case PEL_ERR_FILE:
        return PyExc_OSError;
    case PEL_ERR_NUMERIC:
        return PyExc_FloatingPointError;
    default:
        return PyExc_RuntimeError;
    }
}

static PyObject *error_type;

PyObject *core_raise(const pel_error *err)
{
    if (PyErr_Occurred())
        return NULL;
    PyObject *arguments = Py_BuildValue("ON", exception_for(err->status), decode(err->message));
    if (arguments)
        PyErr_SetObject(error_type, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

/* Runs a call of the library while other Python threads go on. */
#define WITHOUT_GIL(statement)                       \
    do {                                             \
        PyThreadState *thread = PyEval_SaveThread(); \
        statement;                                   \
        PyEval_RestoreThread(thread);                \
    } while (0)

/* ---- Settings ---- */

typedef struct settings {
    pel_options job;
    pel_prior_options prior;
} settings;

/* An "O&" converter from a dictionary of names and texts. */
static int read_settings(PyObject *dictionary, void *out)
{
    settings *s = out;
    *s = (settings){.job = pel_default_options()};
    PyObject *key, *value;
    for (Py_ssize_t at = 0; PyDict_Next(dictionary, &at, &key, &value);) {
        const char *name, *text;
        if (!PyArg_Parse(key, "s", &name) || !PyArg_Parse(value, "s", &text))
            return false;
        const pel_setting *setting = pel_setting_find(name);
        pel_error err;
        if (setting && setting->groups & PEL_SETTINGS_PRIOR
                ? pel_prior_options_set(&s->prior, name, text, &err)
                : pel_options_set(&s->job, name, text, &err))
            return core_raise(&err) != NULL;
    }
    s->prior.threads = s->job.threads;
    return true;
}

/* Consumes `item`, which may be NULL, and on failure the list too. */
static PyObject *append(PyObject *list, PyObject *item)
{
    if (!item || PyList_Append(list, item))
        Py_CLEAR(list);
    Py_XDECREF(item);
    return list;
}

static PyObject *list_settings(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    PyObject *list = PyList_New(0);
    const pel_setting *s;
    for (size_t i = 0; list && (s = pel_setting_at(i)); i++)
        list = append(list, Py_BuildValue("ssI", s->name, s->help, s->groups));
    return list;
}

static PyObject *problem_as_texts(const pel_problem *problem)
{
    const pel_options options = {.problem = *problem};
    PyObject *list = PyList_New(0);
    const pel_setting *s;
    for (size_t i = 0; list && (s = pel_setting_at(i)); i++) {
        if (s->groups & PEL_SETTINGS_PROBLEM) {
            const pel_setting_text value = pel_options_get(&options, s->name);
            list = append(list, Py_BuildValue("ss", s->name, value.text));
        }
    }
    return list;
}

/* ---- Objects that stay loaded, as capsules ---- */

static void free_prior(PyObject *capsule)
{
    pel_prior_free(PyCapsule_GetPointer(capsule, PRIOR));
}

static PyObject *load_prior(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *path, *config;
    settings s;
    Py_ssize_t length; /* Only with a length does "z" take bytes. */
    if (!PyArg_ParseTuple(args, "z#zO&", &path, &length, &config, read_settings, &s))
        return NULL;
    s.prior.config = config;
    pel_prior *prior;
    pel_error err;
    WITHOUT_GIL(pel_prior_load(&prior, path, &s.prior, &err));
    if (!prior)
        return core_raise(&err);
    return Py_BuildValue("NN", PyCapsule_New(prior, PRIOR, free_prior), decode(pel_prior_device(prior)));
}

static void free_lpips(PyObject *capsule)
{
    pel_lpips_free(PyCapsule_GetPointer(capsule, LPIPS));
}

static PyObject *load_lpips(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *backbone, *heads;
    if (!PyArg_ParseTuple(args, "yy", &backbone, &heads))
        return NULL;
    pel_lpips *lpips;
    pel_error err;
    WITHOUT_GIL(pel_lpips_load(&lpips, backbone, heads, &err));
    return lpips ? PyCapsule_New(lpips, LPIPS, free_lpips) : core_raise(&err);
}

static void free_calibration(PyObject *capsule)
{
    pel_calibration_free(PyCapsule_GetPointer(capsule, CALIBRATION));
}

static PyObject *parse_calibration(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "y#", &text, &size))
        return NULL;
    pel_calibration *calibration;
    pel_error err;
    pel_calibration_parse(&calibration, text, (size_t)size, &err);
    return calibration ? PyCapsule_New(calibration, CALIBRATION, free_calibration) : core_raise(&err);
}

/* Sets *out to what the capsule holds, or to NULL for None. */
static bool open_capsule(void *out, PyObject *capsule, const char *name)
{
    *(void **)out = capsule == Py_None ? NULL : PyCapsule_GetPointer(capsule, name);
    return !PyErr_Occurred();
}

/* ---- Jobs ---- */

static PyObject *take_samples(pel_result *result)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < result->sample_count; i++)
        list = append(list, core_take_image(&result->samples[i]));
    return list;
}

static PyObject *take_result(pel_result *r)
{
    // clang-format off
    PyObject *fields = Py_BuildValue("{sN sN sN sN sN sN sN sd s(dd) sn sd ss sN sN}",
        "image", core_take_image(&r->image),
        "lower", core_take_image(&r->lower),
        "upper", core_take_image(&r->upper),
        "samples", take_samples(r),
        "residual", core_take_image(&r->residual),
        "kernel", core_take_image(&r->kernel),
        "problem", problem_as_texts(&r->problem),
        "noise", r->problem.noise,
        "range", r->problem.black, r->problem.white,
        "calls", r->calls,
        "seconds", r->seconds,
        "verdict", pel_verdict_name(r->verdict),
        "advice", decode(r->advice),
        "notes", decode(r->notes));
    // clang-format on
    pel_result_free(r);
    return fields;
}

/* What all jobs share. It must not move. */
typedef struct job {
    pel_image input;
    settings settings;
    core_callbacks callbacks;
} job;

/* An "O&" converter from (input, settings, kernel, mask, progress). */
static int read_job(PyObject *tuple, void *out)
{
    job *j = out;
    pel_options *options = &j->settings.job;
    if (!PyArg_ParseTuple(tuple, "O&O&O&O&O", core_borrow_image, &j->input, read_settings, &j->settings,
                          core_borrow_image, &options->problem.blur.kernel, core_borrow_image,
                          &options->problem.mask, &j->callbacks.progress))
        return false;
    if (options->problem.blur.kernel.data)
        options->problem.blur.kind = PEL_BLUR_KERNEL;
    options->progress = j->callbacks.progress == Py_None ? NULL : core_progress;
    options->progress_context = &j->callbacks;
    return true;
}

/* From (forward, adjoint, matrix, (height, width, channels), noise), or None. */
static bool read_operator(job *j, PyObject *tuple)
{
    if (tuple == Py_None)
        return true;
    core_callbacks *c = &j->callbacks;
    pel_operator *a = &j->settings.job.problem.custom;
    pel_image matrix = {0};
    if (!PyArg_ParseTuple(tuple, "OOO&(nnn)d", &c->forward, &c->adjoint, core_borrow_image, &matrix,
                          &a->height, &a->width, &a->channels, &j->settings.job.problem.noise))
        return false;
    c->scene_size = a->height * a->width * a->channels;
    c->measurement_size = j->input.height * j->input.width * j->input.channels;
    a->matrix = matrix.data;
    a->forward = core_forward;
    a->adjoint = core_adjoint;
    a->context = c;
    return true;
}

/* From a loaded prior, or from (denoise, tau_min, tau_max), in which case *made is the caller's to free. */
static const pel_prior *read_prior(pel_prior **made, job *j, PyObject *object)
{
    *made = NULL;
    if (!PyTuple_Check(object))
        return PyCapsule_GetPointer(object, PRIOR);
    pel_denoiser denoiser = {.denoise = core_denoise, .context = &j->callbacks};
    pel_error err;
    if (PyArg_ParseTuple(object, "Odd", &j->callbacks.denoise, &denoiser.tau_min, &denoiser.tau_max) &&
        pel_prior_from_denoiser(made, &denoiser, &err))
        core_raise(&err);
    return *made;
}

static PyObject *finish(pel_result *result, pel_status status, const pel_error *err)
{
    if (status == PEL_OK && !PyErr_Occurred())
        return take_result(result);
    pel_result_free(result);
    return core_raise(err);
}

static PyObject *restore(PyObject *Py_UNUSED(module), PyObject *args)
{
    job j = {0};
    PyObject *custom, *given_prior, *calibration;
    int bounds, residual;
    if (!PyArg_ParseTuple(args, "O&OOOpp", read_job, &j, &custom, &given_prior, &calibration, &bounds,
                          &residual) ||
        !open_capsule(&j.settings.job.extras.calibration, calibration, CALIBRATION) ||
        !read_operator(&j, custom))
        return NULL;
    j.settings.job.extras.bounds = bounds;
    j.settings.job.extras.residual = residual;
    pel_prior *made;
    const pel_prior *prior = read_prior(&made, &j, given_prior);
    if (!prior)
        return NULL;

    pel_result result;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = pel_restore(&result, &j.input, prior, &j.settings.job, &err));
    pel_prior_free(made);
    return finish(&result, status, &err);
}

static PyObject *degrade(PyObject *Py_UNUSED(module), PyObject *args)
{
    job j = {0};
    if (!PyArg_ParseTuple(args, "O&", read_job, &j))
        return NULL;
    pel_result result;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = pel_degrade(&result, &j.input, &j.settings.job, &err));
    return finish(&result, status, &err);
}

/* Returns false at the end of the pictures, and on failure. */
static bool add_next(pel_calibrator *calibrator, PyObject *pictures, pel_error *err)
{
    PyObject *next = PyIter_Next(pictures);
    pel_image picture = {0};
    bool added = next && core_borrow_image(next, &picture);
    if (added)
        WITHOUT_GIL(added = pel_calibrator_add(calibrator, &picture, err) == PEL_OK);
    Py_XDECREF(next);
    return added;
}

static PyObject *calibrate(PyObject *Py_UNUSED(module), PyObject *args)
{
    job j = {0};
    PyObject *given_prior, *pictures;
    Py_ssize_t count, trials;
    if (!PyArg_ParseTuple(args, "O&OOnn", read_job, &j, &given_prior, &pictures, &count, &trials))
        return NULL;
    pel_prior *made;
    const pel_prior *prior = read_prior(&made, &j, given_prior);
    if (!prior)
        return NULL;

    pel_calibrator *calibrator;
    pel_calibration *fitted = NULL;
    pel_error err = {PEL_OK, ""};
    pel_calibrator_create(&calibrator, prior, &j.settings.job, (size_t)count, (size_t)trials, &err);
    while (calibrator && add_next(calibrator, pictures, &err)) {
    }
    if (err.status == PEL_OK && !PyErr_Occurred())
        WITHOUT_GIL(pel_calibrator_fit(&fitted, calibrator, &err));
    PyObject *text = fitted ? PyBytes_FromString(pel_calibration_text(fitted)) : core_raise(&err);
    pel_calibration_free(fitted);
    pel_calibrator_free(calibrator);
    pel_prior_free(made);
    return text;
}

static PyObject *compare(PyObject *Py_UNUSED(module), PyObject *args)
{
    pel_image image = {0}, truth = {0};
    settings s;
    PyObject *lpips;
    if (!PyArg_ParseTuple(args, "O&O&O&O", core_borrow_image, &image, core_borrow_image, &truth,
                          read_settings, &s, &lpips))
        return NULL;
    const pel_problem *given = &s.job.problem;
    pel_compare_options options = {given->black, given->white, given->crop, .threads = s.job.threads};
    if (!open_capsule(&options.lpips, lpips, LPIPS))
        return NULL;

    pel_comparison c;
    pel_error err;
    pel_status status;
    WITHOUT_GIL(status = pel_compare(&c, &image, &truth, &options, &err));
    if (status != PEL_OK)
        return core_raise(&err);
    return Py_BuildValue("dddddddd", c.whole.psnr, c.whole.ssim, c.whole.ssim_gaussian, c.whole.lpips,
                         c.hole.psnr, c.hole.ssim, c.hole.lpips, c.bge);
}

PyMODINIT_FUNC PyInit__core(void)
{
    static PyMethodDef functions[] = {
        {"list_settings", list_settings, METH_NOARGS, NULL},
        {"load_prior", load_prior, METH_VARARGS, NULL},
        {"load_lpips", load_lpips, METH_VARARGS, NULL},
        {"restore", restore, METH_VARARGS, NULL},
        {"degrade", degrade, METH_VARARGS, NULL},
        {"compare", compare, METH_VARARGS, NULL},
        {"parse_calibration", parse_calibration, METH_VARARGS, NULL},
        {"calibrate", calibrate, METH_VARARGS, NULL},
        {"preview", core_preview, METH_O, NULL},
        {0},
    };
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pellucid._core", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    error_type = module ? PyErr_NewException("pellucid._core.Error", NULL, NULL) : NULL;
    if (!error_type || core_images_init() || PyModule_AddObjectRef(module, "Error", error_type) ||
        PyModule_AddIntMacro(module, PEL_MAX_PIXELS) ||
        PyModule_AddStringConstant(module, "VERSION", pel_version()) ||
        PyModule_AddIntMacro(module, PEL_DEPTH_FLOAT) || PyModule_AddIntMacro(module, PEL_DEPTH_8) ||
        PyModule_AddIntMacro(module, PEL_DEPTH_16) || PyModule_AddIntMacro(module, PEL_SETTINGS_PROBLEM) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_DEGRADE) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_SAMPLING) ||
        PyModule_AddIntMacro(module, PEL_SETTINGS_PRIOR) || PyModule_AddIntMacro(module, PEL_SETTINGS_EXTRAS))
        Py_CLEAR(module);
    return module;
}
