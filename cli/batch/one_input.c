#include "batch/one_input.h"

#include "files/memory_check.h"
#include "files/record.h"
#include "files/report.h"
#include "formats/fits.h"
#include "frontend/page.h"
#include "terminal/progress.h"

typedef struct input_work {
    cli_batch *batch;
    const char *input;
    const GPtrArray *paths;
    cli_writer *writers; /* By kind, like the paths. */
    cli_output report;
    GPtrArray *lines; /* The JSON of each page, held back until the files exist. */

    cli_reader reader;
    size_t page;
    cli_picture picture;
    pel_result result;
} input_work;

static const char *path_of(const input_work *j, size_t kind)
{
    return j->paths->pdata[kind];
}

static pel_rect result_size(const pel_image *input, const pel_problem *problem, bool restoring)
{
    const size_t width = problem->crop.width ? MIN(problem->crop.width, input->width) : input->width;
    const size_t height = problem->crop.width ? MIN(problem->crop.height, input->height) : input->height;
    const size_t scale = problem->scale;
    return restoring ? (pel_rect){0, 0, width * scale, height * scale}
                     : (pel_rect){0, 0, width / scale, height / scale};
}

/* The input, at the size that the result will have. */
static cli_picture like_result(const input_work *j)
{
    cli_picture like = j->picture;
    const pel_rect size = result_size(&like.image, &j->batch->args.options.problem, j->batch->restoring);
    like.image.width = size.width;
    like.image.height = size.height;
    return like;
}

/* Kernels and residuals are floats of their own, whatever the input was. Only where the image would be
 * brought to 0..1, in an array, does the residual follow it. */
static cli_picture origin_of(const input_work *j, size_t kind)
{
    if (kind != CLI_KERNEL && kind != CLI_RESIDUAL)
        return like_result(j);
    const cli_metadata *input = &j->picture.metadata;
    cli_picture origin = {{.channels = 1}, {.type = CLI_F32, .pages = input->pages}};
    if (kind == CLI_RESIDUAL) {
        origin.image.channels = j->picture.image.channels - j->picture.image.alpha;
        if (cli_writer_wants_unrounded(path_of(j, kind), input))
            origin.metadata.type = input->type;
    }
    return origin;
}

static pel_status open_files(input_work *j, pel_error *err)
{
    for (size_t kind = 0; kind < j->paths->len; kind++) {
        const char *path = path_of(j, kind);
        if (!path)
            continue;
        const cli_picture like = origin_of(j, kind);
        if (kind == CLI_REPORT && cli_output_open(&j->report, path, err))
            return cli_blame(err, err->status, path);
        if (kind != CLI_REPORT && cli_writer_open(&j->writers[kind], path, &like, err))
            return err->status;
    }
    j->writers[CLI_IMAGE].camera = j->batch->args.options.problem.camera;
    return PEL_OK;
}

/* Left until an input's header has been read, so that a mistyped name is reported before a long download. */
static pel_status load_models(cli_batch *batch, pel_error *err)
{
    if (!batch->restoring || batch->args.prior)
        return PEL_OK;
    batch->broken = cli_load_prior(&batch->args, err);
    return batch->broken ? err->status : PEL_OK;
}

static pel_options options_for(const input_work *j)
{
    pel_options options = j->batch->args.options;
    options.extras.bounds = path_of(j, CLI_LOWER) || path_of(j, CLI_UPPER);
    options.extras.calibration = j->batch->calibration;
    options.extras.residual = path_of(j, CLI_RESIDUAL);
    for (size_t kind = CLI_IMAGE; kind <= CLI_UPPER; kind++)
        if (path_of(j, kind) && cli_writer_wants_unrounded(path_of(j, kind), &j->picture.metadata))
            options.extras.unrounded = true;
    return options;
}

/* A report needs bounds and the residual. */
static pel_options options_to_count(const input_work *j)
{
    pel_options options = options_for(j);
    if (path_of(j, CLI_REPORT))
        options.extras.bounds = options.extras.residual = true;
    return options;
}

/* Saving holds the results, which are fewer than the job's own planes, and one encoder at a time. */
static double bytes_to_work(const input_work *j, const pel_image *input, const pel_options *options)
{
    const pel_rect part = result_size(input, &options->problem, j->batch->restoring);
    const pel_image result = {.height = part.height, .width = part.width, .channels = input->channels};
    double encoder = 0;
    for (size_t kind = 0; kind < CLI_KERNEL; kind++)
        if (path_of(j, kind))
            encoder = fmax(encoder, cli_writer_bytes(path_of(j, kind), &result));
    const size_t results =
        1 + 2 * options->extras.bounds + options->extras.residual + options->extras.samples;
    return fmax(j->batch->restoring ? pel_restore_memory(input, j->batch->args.prior, options)
                                    : pel_degrade_memory(input, options),
                (double)results * cli_image_bytes(&result) + encoder);
}

static double bytes_for_image(const void *context, const cli_picture *input)
{
    const pel_options options = options_to_count(context);
    return bytes_to_work(context, &input->image, &options);
}

static double bytes_for_crop(const void *context, size_t height, size_t width)
{
    const input_work *j = context;
    pel_options options = options_to_count(j);
    options.problem.crop = (pel_rect){.width = width, .height = height};
    return cli_bytes_for(&j->picture, bytes_to_work(j, &j->picture.image, &options));
}

/* A crop helps only if there is room for the whole input beside it. */
static pel_status check_memory(const input_work *j, pel_error *err)
{
    enum { USEFUL_SIDE = 256 };
    const pel_rect part = result_size(
        &j->picture.image, &(pel_problem){.scale = 1, .crop = j->batch->args.options.problem.crop}, true);
    if (cli_check_memory(&j->picture, bytes_for_image, j, err) == PEL_OK)
        return PEL_OK;
    if (bytes_for_crop(j, USEFUL_SIDE, USEFUL_SIDE) > pel_memory_available())
        return err->status;
    return pel_memory_check(&(pel_demand){part.height, part.width, bytes_for_crop, j, "a --crop"}, err);
}

/* Microscopes save channels as grey pages. Given as many kernels as pages, each page has its own, which this
 * copies into `own`. */
static pel_status pick_kernel(pel_image *own, pel_blur *blur, const input_work *j, pel_error *err)
{
    const pel_image all = blur->kernel;
    const size_t pages = j->picture.metadata.pages;
    if (pages == 1 || j->picture.image.channels != 1 || all.channels != pages || all.alpha)
        return PEL_OK;
    *own = (pel_image){NULL, all.height, all.width, 1, all.depth, false};
    if (pel_image_allocate(own, err))
        return err->status;
    for (size_t i = 0; i < all.height * all.width; i++)
        own->data[i] = all.data[i * pages + j->page];
    blur->kernel = *own;
    return PEL_OK;
}

static pel_status restore(input_work *j, pel_options *options, pel_error *err)
{
    cli_progress bar = cli_progress_start(j->page, j->picture.metadata.pages);
    options->progress = j->batch->quiet ? NULL : cli_progress_update;
    options->progress_context = &bar;
    const pel_status status = (path_of(j, CLI_REPORT) ? page_restore : pel_restore)(
        &j->result, &j->picture.image, j->batch->args.prior, options, err);
    cli_progress_end(&bar);
    return status;
}

static pel_status compute(input_work *j, pel_error *err)
{
    pel_options options = options_for(j);
    pel_image kernel = {0};
    pel_status status = pick_kernel(&kernel, &options.problem.blur, j, err);
    if (status == PEL_OK && j->batch->restoring) {
        status = restore(j, &options, err);
    } else if (status == PEL_OK) {
        options.sampling.seed += j->page; /* Pages must not share their noise. */
        status = pel_degrade(&j->result, &j->picture.image, &options, err);
    }
    pel_image_free(&kernel);
    return status;
}

static float largest_magnitude(const pel_image *image)
{
    float most = FLT_MIN;
    for (size_t i = 0; i < image->height * image->width * image->channels; i++)
        most = fmaxf(most, fabsf(image->data[i]));
    return most;
}

static pel_status save_image(input_work *j, size_t kind, const char *record, pel_error *err)
{
    const pel_result *r = &j->result;
    const pel_image *const images[] = {&r->image, &r->lower, &r->upper, &r->residual, &r->kernel};
    const cli_picture origin = origin_of(j, kind);
    cli_page page = {kind < CLI_SAMPLE ? images[kind] : &r->samples[kind - CLI_SAMPLE],
                     &origin.metadata,
                     r->problem.black,
                     r->problem.white,
                     record,
                     kind == CLI_KERNEL || kind > CLI_SAMPLE};
    if (kind == CLI_KERNEL || kind == CLI_RESIDUAL) {
        page.white = largest_magnitude(page.image);
        page.black = kind == CLI_KERNEL ? 0 : -page.white;
    }
    return cli_writer_add(&j->writers[kind], &page, err);
}

static pel_status save_report(input_work *j, pel_error *err)
{
    g_autofree char *command = cli_record_command(j->batch, j->input, j->paths);
    const cli_report report = {j->input, &j->picture, &j->result, j->batch->args.options.extras.level,
                               command};
    return cli_blame(err, cli_report_write(&j->report, &report, err), path_of(j, CLI_REPORT));
}

/* A pixel of the result may be smaller than the input's, or larger, or elsewhere. */
static void move_pixels(cli_metadata *metadata, const cli_batch *batch)
{
    const pel_problem *problem = &batch->args.options.problem;
    const double scale = (double)problem->scale;
    for (size_t axis = 0; axis < 2; axis++)
        metadata->pixels_per_mm[axis] *= batch->restoring ? scale : 1 / scale;
    if (scale > 1 || problem->crop.width)
        cli_fits_forget_coordinates(metadata);
}

static pel_status save(input_work *j, pel_error *err)
{
    g_autofree char *record = cli_record(j->batch, &j->result);
    for (size_t kind = 0; kind < j->paths->len; kind++)
        if (path_of(j, kind) && kind != CLI_REPORT && save_image(j, kind, record, err))
            return err->status;
    return path_of(j, CLI_REPORT) && j->page == 0 ? save_report(j, err) : PEL_OK;
}

static json_t *to_json(const input_work *j)
{
    const pel_result *r = &j->result;
    const pel_options solved = {.problem = r->problem};
    const pel_setting_text blur = pel_options_get(&solved, "blur");
    json_t *line = json_object();
    json_object_set_new(line, "input", cli_json_text(j->input));
    json_object_set_new(line, "output", cli_json_text(path_of(j, CLI_IMAGE)));
    if (j->picture.metadata.pages > 1)
        json_object_set_new(line, "page", json_integer((json_int_t)j->page + 1));
    json_object_set_new(line, "width", json_integer((json_int_t)r->image.width));
    json_object_set_new(line, "height", json_integer((json_int_t)r->image.height));
    json_object_set_new(line, "blur", cli_json_text(*blur.text ? blur.text : j->batch->args.kernel_path));
    json_object_set_new(line, "boundary", json_string(pel_options_get(&solved, "boundary").text));
    json_object_set_new(line, "light", json_string(pel_options_get(&solved, "light").text));
    json_object_set_new(
        line, "range",
        json_pack("[oo]", cli_json_number(r->problem.black), cli_json_number(r->problem.white)));
    json_object_set_new(line, "noise", cli_json_number(r->problem.noise));
    if (!isnan(r->problem.photons.gain)) {
        json_object_set_new(line, "gain", cli_json_number(r->problem.photons.gain));
        json_object_set_new(line, "offset", cli_json_number(r->problem.photons.offset));
        json_object_set_new(line, "read_noise", cli_json_number(r->problem.photons.read_noise));
    }
    if (j->batch->restoring) {
        json_object_set_new(line, "calls", json_integer((json_int_t)r->calls));
        json_object_set_new(line, "seconds", cli_json_number(r->seconds));
        json_object_set_new(line, "verdict", json_string(pel_verdict_name(r->verdict)));
        json_object_set_new(line, "advice", cli_json_text(r->advice));
    }
    return line;
}

static void tell(const input_work *j, const char *subject)
{
    const bool several = j->batch->args.file_count > 1 || j->picture.metadata.pages > 1;
    if (j->picture.metadata.note)
        cli_say("%s: %s", subject, j->picture.metadata.note);
    if (!j->batch->quiet)
        cli_say_lines(several ? subject : NULL, j->result.notes);
    if (!j->batch->quiet || j->result.verdict != PEL_VERDICT_OK)
        cli_say_lines(several ? subject : NULL, j->result.advice);
    if (j->batch->json)
        g_ptr_array_add(j->lines, to_json(j));
}

/* All that can be refused from the header is, before the values are decoded. */
static pel_status do_page(input_work *j, pel_error *err)
{
    if (cli_reader_get(&j->picture, &j->reader, j->page, CLI_HEADER, err) ||
        (j->page == 0 && (open_files(j, err) || load_models(j->batch, err))))
        return err->status;
    g_autofree char *subject = j->picture.metadata.pages > 1
                                   ? g_strdup_printf("%s, page %zu", j->input, j->page + 1)
                                   : g_strdup(j->input);
    if (check_memory(j, err))
        return cli_blame(err, err->status, subject);
    cli_picture_free(&j->picture);
    if (cli_reader_get(&j->picture, &j->reader, j->page, CLI_VALUES, err))
        return err->status;
    move_pixels(&j->picture.metadata, j->batch);
    if (compute(j, err))
        return cli_blame(err, err->status, subject);
    if (save(j, err))
        return err->status;
    tell(j, subject);
    return PEL_OK;
}

static pel_status do_pages(input_work *j, pel_error *err)
{
    pel_status status = cli_reader_open(&j->reader, j->input, err);
    for (size_t pages = 1; status == PEL_OK && j->page < pages; j->page++) {
        status = do_page(j, err);
        pages = j->picture.metadata.pages;
        pel_result_free(&j->result);
        cli_picture_free(&j->picture);
    }
    cli_reader_close(&j->reader);
    return status;
}

/* The image itself comes last: whoever finds it finds the rest. */
static pel_status commit(input_work *j, pel_error *err)
{
    for (size_t kind = j->paths->len; kind-- > 0;) {
        const char *path = path_of(j, kind);
        if (path && kind == CLI_REPORT && cli_output_commit(&j->report, err))
            return cli_blame(err, err->status, path);
        if (path && kind != CLI_REPORT && cli_writer_commit(&j->writers[kind], err))
            return err->status;
    }
    for (size_t i = 0; i < j->lines->len; i++)
        cli_json_print(json_incref(j->lines->pdata[i]));
    return PEL_OK;
}

static void release_json(void *json)
{
    json_decref(json);
}

pel_status cli_process_input(cli_batch *batch, const char *input, const GPtrArray *paths, pel_error *err)
{
    g_autofree cli_writer *writers = g_new0(cli_writer, paths->len);
    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(release_json);
    input_work j = {batch, input, paths, writers, .lines = lines};
    const bool failed = do_pages(&j, err) || commit(&j, err);
    for (size_t kind = 0; kind < paths->len; kind++)
        cli_writer_close(&writers[kind]);
    cli_output_close(&j.report);
    return failed ? err->status : PEL_OK;
}
