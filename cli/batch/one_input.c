#include "batch/one_input.h"

#include "batch/input_work.h"
#include "batch/page_problem.h"
#include "files/memory_check.h"
#include "files/record.h"
#include "files/report.h"
#include "frontend/page.h"
#include "terminal/progress.h"

typedef cli_input_work input_work;

static const char *path_of(const input_work *j, size_t kind)
{
    return j->paths->pdata[kind];
}

static cli_move move_of(const pel_problem *problem, bool restoring)
{
    return (cli_move){problem->crop, restoring ? problem->scale : 1, restoring ? 1 : problem->scale};
}

static pel_rect result_size(const pel_image *input, const pel_problem *problem, bool restoring)
{
    const cli_move move = move_of(problem, restoring);
    return cli_moved_size(&move, input->width, input->height);
}

/* The result, its bounds or a sample, rather than a kernel, a residual or a report. */
static bool is_scene(size_t kind)
{
    return kind <= CLI_UPPER || kind >= CLI_SAMPLE;
}

/* Undoing a blur or a shrinking raises peaks. A photograph's stop at white, but a measurement's are its
 * result. A TIFF that shows no sign of being either keeps its type, and has what is clipped counted. */
static bool peaks_matter(const input_work *j)
{
    const pel_problem *problem = &j->batch->args.options.problem;
    const cli_metadata *input = &j->picture.metadata;
    const bool may_be_measured = input->counts || (input->stack && !input->profile && !input->exif_directory);
    return j->batch->restoring && may_be_measured &&
           (problem->blur.kind != PEL_BLUR_NONE || problem->scale > 1);
}

static cli_saving saving_of(const input_work *j, size_t kind)
{
    cli_saving saving = is_scene(kind) ? j->batch->saving : (cli_saving){0};
    saving.depth = is_scene(kind) && j->roomy ? CLI_DEPTH_ROOMY : saving.depth;
    saving.camera = kind == CLI_IMAGE && j->batch->args.options.problem.camera;
    return saving;
}

/* What a file is made from, with its sizes. Kernels and residuals are floats of their own, whatever the input
 * was. Only where the image would be brought to 0..1, in an array, does the residual follow it. */
static cli_picture origin_of(const input_work *j, size_t kind)
{
    const cli_metadata *input = &j->picture.metadata;
    cli_picture origin = j->picture;
    if (origin.image.slices > 1) /* A volume is saved as the pages that it came from. */
        origin.image = j->survey.input.first.image;
    const size_t colours = origin.image.channels - origin.image.alpha;
    if (is_scene(kind)) {
        const pel_rect size =
            result_size(&origin.image, &j->batch->args.options.problem, j->batch->restoring);
        origin.image.width = size.width;
        origin.image.height = size.height;

        return origin;
    }
    origin = (cli_picture){
        .image.channels = 1,
        .metadata = {
            .type = CLI_F32, .page = j->page, .pages = input->pages, .extensions = input->extensions}};
    if (kind == CLI_RESIDUAL) {
        origin.image.channels = colours;
        if (input->array && input->stack) { /* It keeps its shape. */
            origin.metadata = *input;
            origin.metadata.type = CLI_F32;
        }
        if (cli_writer_wants_unrounded(path_of(j, kind), CLI_DEPTH_OF_INPUT, input))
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
        cli_picture like = origin_of(j, kind);
        if (kind == CLI_KERNEL && j->survey.as_volumes) /* See cli_volume_write. */
            like.metadata = (cli_metadata){CLI_F32, .pages = like.metadata.pages, .array = true};
        if (kind == CLI_REPORT && cli_output_open(&j->report, path, err))
            return cli_blame(err, err->status, path);
        if (kind != CLI_REPORT && cli_writer_open(&j->writers[kind], path, &like, saving_of(j, kind), err))
            return err->status;
    }
    return PEL_OK;
}

static void close_files(input_work *j)
{
    for (size_t kind = 0; kind < j->paths->len; kind++)
        cli_writer_close(&j->writers[kind]);
    cli_output_close(&j->report);
}

/* Left until an input's header has been read, so that a mistyped name is reported before a long download. */
static pel_status load_models(cli_batch *batch, pel_error *err)
{
    if (!batch->restoring || batch->args.prior)
        return PEL_OK;
    batch->broken = cli_load_prior(&batch->args, err);
    return batch->broken ? err->status : PEL_OK;
}

static size_t channel_of(const input_work *j)
{
    const cli_stack *stack = j->picture.metadata.stack;
    return j->survey.as_volumes ? cli_volume_channel(&j->survey.input, j->page)
           : stack              ? cli_index_along(stack->channel, j->page)
                                : 0;
}

static pel_options options_for(const input_work *j)
{
    pel_options options = j->batch->args.options;
    cli_survey_complete(&options.problem, &j->survey, channel_of(j));
    options.extras.bounds = path_of(j, CLI_LOWER) || path_of(j, CLI_UPPER);
    options.extras.calibration = j->batch->calibration;
    options.extras.residual = path_of(j, CLI_RESIDUAL);
    options.extras.unrounded = peaks_matter(j);
    for (size_t kind = CLI_IMAGE; kind <= CLI_UPPER; kind++)
        if (path_of(j, kind) &&
            cli_writer_wants_unrounded(path_of(j, kind), j->batch->saving.depth, &j->picture.metadata))
            options.extras.unrounded = true;
    if (j->picture.metadata.linear && options.problem.light == PEL_LIGHT_AUTO && !options.problem.camera)
        options.problem.light = PEL_LIGHT_STORED;
    return options;
}

/* Only the known pixels of a noiseless picture, or all at no strength, come back as they went in. */
static cli_extent extent_for(const input_work *j)
{
    const pel_options *options = &j->batch->args.options;
    const pel_problem *problem = &options->problem;
    const bool noiseless = problem->blur.kind == PEL_BLUR_NONE && (problem->mask.data || problem->noise == 0);
    const bool may_keep_values =
        j->batch->restoring && problem->scale == 1 && (noiseless || options->strength == 0);
    return may_keep_values && cli_is_finer_than_float(j->picture.metadata.type) ? CLI_EXACT_VALUES : CLI_TAGS;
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
    const size_t copies = (extent_for(j) == CLI_EXACT_VALUES ? 2 : 0) +
                          (j->survey.as_volumes ? 0 : cli_count_evidence(&j->picture, &j->variances));
    return (double)copies * cli_image_bytes(input) +
           fmax(j->batch->restoring ? pel_restore_memory(input, j->batch->args.prior, options)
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

static pel_status restore(input_work *j, pel_options *options, pel_error *err)
{
    cli_progress bar = cli_progress_start(j->page, j->survey.as_volumes ? cli_volume_count(&j->survey.input)
                                                                        : j->picture.metadata.pages);
    options->progress = j->batch->quiet ? NULL : cli_progress_update;
    options->progress_context = &bar;
    const pel_status status = (path_of(j, CLI_REPORT) ? page_restore : pel_restore)(
        &j->result, &j->picture.image, j->batch->args.prior, options, err);
    cli_progress_end(&bar);
    return status;
}

pel_status cli_work_compute(input_work *j, const char *subject, pel_error *err)
{
    const cli_arguments *args = &j->batch->args;
    pel_options options = options_for(j);
    g_auto(cli_page_images) images = {0};
    if (cli_pick_kernel(&options.problem, &images, j->survey.from_pages, &j->picture, err))
        return cli_blame_file(err, args, subject);
    if (!j->batch->restoring) {
        options.sampling.seed += j->page;             /* Pages must not share their noise. */
        j->picture.metadata.no_data.declared = false; /* Such values are degraded like any other. */
        return pel_degrade(&j->result, &j->picture.image, &options, err) ? cli_blame_file(err, args, subject)
                                                                         : PEL_OK;
    }
    if (cli_take_evidence(&options.problem, &images, &j->picture, &j->reader, &j->variances, err))
        return err->status;
    if (restore(j, &options, err) == PEL_OK)
        return PEL_OK;
    return cli_blame_file(
        err, args, j->variances.path && !g_strcmp0(err->subject, "variance") ? j->variances.path : subject);
}

static float largest_magnitude(const pel_image *image)
{
    float most = FLT_MIN;
    for (size_t i = 0; i < image->height * image->width * image->channels; i++)
        most = isfinite(image->data[i]) ? fmaxf(most, fabsf(image->data[i])) : most;
    return most;
}

static const pel_image *image_of(const pel_result *r, size_t kind)
{
    static float one = 1;
    static const pel_image no_blur = {&one, 1, 1, 1}; /* A search may find none. */
    const pel_image *const images[] = {&r->image, &r->lower, &r->upper, &r->residual,
                                       r->kernel.data ? &r->kernel : &no_blur};
    return kind < CLI_SAMPLE ? images[kind] : &r->samples[kind - CLI_SAMPLE];
}

static bool overflows(const pel_image *image, cli_type type)
{
    for (size_t i = 0; i < MAX(image->slices, 1) * image->height * image->width * image->channels; i++)
        if (cli_overflows(type, image->data[i]))
            return true;
    return false;
}

/* Whether a value would be clipped that a file could hold as a float. */
static bool needs_room(const input_work *j)
{
    const cli_metadata *input = &j->picture.metadata;
    if (!peaks_matter(j) || !input->counts || j->roomy || j->batch->saving.depth)
        return false;
    for (size_t kind = 0; kind < j->paths->len; kind++)
        if (is_scene(kind) && path_of(j, kind) && cli_writer_has_floats(path_of(j, kind)) &&
            !cli_writer_wants_unrounded(path_of(j, kind), CLI_DEPTH_OF_INPUT, input) &&
            overflows(image_of(&j->result, kind), input->type))
            return true;
    return false;
}

pel_status cli_work_make_room(bool *reopened, input_work *j, pel_error *err)
{
    *reopened = needs_room(j);
    if (!*reopened)
        return PEL_OK;
    const size_t size = cli_types[j->picture.metadata.type].size;
    cli_say("%s: peaks would be clipped in %zu bits, so the result is saved as floats in the same units%s",
            j->input, 8 * size,
            size == 1   ? "; --depth 8 clips them"
            : size == 2 ? "; --depth 16 clips them"
                        : "");
    j->roomy = true;
    close_files(j);
    g_ptr_array_set_size(j->lines, 0);
    return open_files(j, err);
}

static pel_status save_image(input_work *j, size_t kind, pel_error *err)
{
    const pel_result *r = &j->result;
    const cli_picture origin = origin_of(j, kind);
    g_autofree char *record = cli_record(j->batch, r, kind < CLI_SAMPLE ? 0 : 1 + kind - CLI_SAMPLE);
    cli_page page = {image_of(r, kind),
                     &origin.metadata,
                     r->problem.black,
                     r->problem.white,
                     record,
                     .quiet = kind == CLI_KERNEL || kind > CLI_SAMPLE,
                     .peaks_matter = is_scene(kind) && peaks_matter(j),
                     .input = is_scene(kind) ? &j->picture : NULL};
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

pel_status cli_work_save(input_work *j, size_t kind, pel_error *err)
{
    return kind == CLI_REPORT ? save_report(j, err) : save_image(j, kind, err);
}

static pel_status save(input_work *j, pel_error *err)
{

    for (size_t kind = 0; kind < j->paths->len; kind++)
        if (path_of(j, kind) && kind != CLI_REPORT && save_image(j, kind, err))
            return err->status;
    return path_of(j, CLI_REPORT) && j->page == 0 ? save_report(j, err) : PEL_OK;
}

static json_t *to_json(const input_work *j)
{
    const pel_result *r = &j->result;
    const pel_options solved = {.problem = r->problem};
    const pel_setting_text blur = pel_options_get(&solved, "blur");
    const char *kernel_path = j->batch->args.kernel_path;
    json_t *line = json_object();
    json_object_set_new(line, "input", cli_json_text(j->input));
    json_object_set_new(line, "output", cli_json_text(path_of(j, CLI_IMAGE)));
    if (j->survey.as_volumes) {
        const size_t channels = j->survey.input.layout.sizes[PEL_AXIS_C];
        json_object_set_new(line, "time", json_integer((json_int_t)(j->page / channels) + 1));
        json_object_set_new(line, "channel", json_integer((json_int_t)(j->page % channels) + 1));
        json_object_set_new(line, "slices", json_integer((json_int_t)r->image.slices));
    } else if (j->picture.metadata.pages > 1)
        json_object_set_new(line, "page", json_integer((json_int_t)j->page + 1));
    json_object_set_new(line, "width", json_integer((json_int_t)r->image.width));
    json_object_set_new(line, "height", json_integer((json_int_t)r->image.height));
    json_object_set_new(line, "blur",
                        cli_json_text(*blur.text    ? blur.text
                                      : kernel_path ? kernel_path
                                                    : "auto"));
    if (r->kernel.data)
        json_object_set_new(line, "kernel_size",
                            json_pack("[II]", (json_int_t)r->kernel.width, (json_int_t)r->kernel.height));
    if (r->kernel.slices > 1)
        json_array_append_new(json_object_get(line, "kernel_size"),
                              json_integer((json_int_t)r->kernel.slices));
    if (r->problem.blur_grid.columns)
        json_object_set_new(line, "blur_grid", json_string(pel_options_get(&solved, "blur-grid").text));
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

void cli_work_record(input_work *j)
{
    if (j->batch->json)
        g_ptr_array_add(j->lines, to_json(j));
}

void cli_work_tell(input_work *j, const char *subject, bool one_of_several)
{
    const bool several = j->batch->several || one_of_several;
    cli_say_lines(j->input, j->picture.metadata.notes.lines);
    g_auto(GStrv) notes = g_strsplit(j->result.notes, "\n", -1);
    for (char **note = notes; *note; note++)
        if (!j->batch->quiet || g_str_has_prefix(*note, "warning: "))
            cli_say_lines(several ? subject : NULL, *note);
    if (!j->batch->quiet ||
        (j->result.verdict != PEL_VERDICT_OK && j->result.verdict != PEL_VERDICT_UNCHECKED))
        cli_say_lines(several ? subject : NULL, j->result.advice);
}

static pel_status check_kind(const input_work *j, pel_error *err)
{
    if (j->batch->restoring && j->picture.metadata.bayer)
        return pel_fail(err, PEL_ERR_UNSUPPORTED,
                        "%s: is a Bayer mosaic (BAYERPAT), whose colours would be mixed; demosaic it first",
                        j->input);
    return PEL_OK;
}

pel_status cli_work_prepare(input_work *j, const char *subject, pel_error *err)
{
    if (check_kind(j, err) ||
        (!j->writers[CLI_IMAGE].path && (open_files(j, err) || load_models(j->batch, err))))
        return err->status;
    return cli_blame(err, check_memory(j, err), subject);
}

/* All that can be refused from the header is, before the values are decoded. */
static pel_status read_page(input_work *j, char **subject, pel_error *err)
{
    if (cli_reader_get(&j->picture, &j->reader, j->page, CLI_HEADER, err))
        return err->status;
    *subject = j->picture.metadata.pages > 1 ? g_strdup_printf("%s, page %zu", j->input, j->page + 1)
                                             : g_strdup(j->input);
    if (cli_work_prepare(j, *subject, err))
        return err->status;
    const cli_extent extent = extent_for(j);
    cli_picture_free(&j->picture);
    const pel_status status = cli_reader_get(&j->picture, &j->reader, j->page, extent, err);
    j->picture.metadata.move = move_of(&j->batch->args.options.problem, j->batch->restoring);
    return status;
}

/* Moves on to the next page. A stack has one type, so it starts again if that has to change. */
static pel_status do_page(input_work *j, pel_error *err)
{
    g_autofree char *subject = NULL;
    if (read_page(j, &subject, err))
        return err->status;
    if (cli_work_compute(j, subject, err))
        return err->status;
    bool outgrown;
    if (cli_work_make_room(&outgrown, j, err))
        return err->status;
    if (outgrown && j->page > 0) {
        j->page = 0;
        return PEL_OK;
    }
    if (save(j, err))
        return err->status;
    cli_work_record(j);
    if (j->page == j->pages_told) {
        cli_work_tell(j, subject, j->picture.metadata.pages > 1);
        j->pages_told++;
    }
    j->page++;
    return PEL_OK;
}

static pel_status do_pages(input_work *j, pel_error *err)
{
    pel_status status = PEL_OK;
    for (size_t pages = 1; status == PEL_OK && j->page < pages;) {
        status = do_page(j, err);
        pages = j->picture.metadata.pages;
        pel_result_free(&j->result);
        cli_picture_free(&j->picture);
    }
    return status;
}

static pel_status do_input(input_work *j, pel_error *err)
{
    const cli_batch *batch = j->batch;
    if (cli_reader_open(&j->reader, j->input, err) ||
        (batch->variance_path && cli_reader_open(&j->variances, batch->variance_path, err)) ||
        cli_survey_input(&j->survey, &j->reader, &batch->args, batch->axes, err))
        return err->status;
    if (!batch->quiet)
        cli_say_lines(j->input, j->survey.notes.lines);
    if (j->survey.as_volumes && batch->variance_path)
        return pel_fail(err, PEL_ERR_UNSUPPORTED, "%s: a volume does not go with --variance", j->input);
    if (j->survey.as_volumes)
        return cli_work_on_volumes(j, err);
    j->unfinished = batch->spare_rank;
    if (j->unfinished)
        cli_say("%s: is the share of rank 0", j->input);
    return j->unfinished ? PEL_OK : do_pages(j, err);
}

/* The image itself comes last: whoever finds it finds the rest. */
static pel_status commit(input_work *j, pel_error *err)
{
    for (size_t kind = j->paths->len; kind-- > 0;) {
        const char *path = path_of(j, kind);
        if (kind >= CLI_SAMPLE && g_file_test(path, G_FILE_TEST_EXISTS))
            cli_say("%s: replacing an earlier sample", path);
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
    const bool failed = do_input(&j, err) || (!j.unfinished && commit(&j, err));
    cli_survey_free(&j.survey);
    cli_reader_close(&j.reader);
    cli_reader_close(&j.variances);
    close_files(&j);
    return failed ? err->status : PEL_OK;
}
