/* A hyperstack: each volume is restored into the spool, and then the files are written page by page. */
#include "batch/input_work.h"
#include "batch/spool.h"
#include "files/record.h"

#include <sys/stat.h>

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(cli_spool, cli_spool_close)

static const char *path_of(const cli_input_work *j, size_t kind)
{
    return j->paths->pdata[kind];
}

static char *subject_of(const cli_input_work *j, size_t volume)
{
    const cli_hyperstack *h = &j->survey.input;
    const size_t channels = h->layout.sizes[PEL_AXIS_C];
    GString *subject = g_string_new(j->input);
    if (cli_volume_count(h) > channels)
        g_string_append_printf(subject, ", time %zu", volume / channels + 1);
    if (channels > 1)
        g_string_append_printf(subject, ", channel %zu", volume % channels + 1);
    return g_string_free(subject, FALSE);
}

/* Makes the work's picture the header of a volume. */
static void turn_to(cli_input_work *j, size_t volume)
{
    const cli_hyperstack *h = &j->survey.input;
    j->page = volume;
    j->picture = (cli_picture){pel_layout_volume(&h->layout), h->first.metadata};
    j->picture.image.depth = h->first.image.depth;
}

static pel_status do_volume(cli_input_work *j, const cli_spool *spool, size_t volume, pel_error *err)
{
    g_autofree char *subject = subject_of(j, volume);
    turn_to(j, volume);
    const bool failed = cli_volume_read(&j->picture.image, &j->survey.input, volume, err) ||
                        cli_work_compute(j, subject, err) ||
                        cli_blame(err, cli_spool_put(spool, volume, &j->result, err), path_of(j, CLI_IMAGE));
    if (!failed)
        cli_work_tell(j, subject, cli_volume_count(&j->survey.input) > 1);
    pel_result_free(&j->result);
    cli_picture_free(&j->picture);
    return failed ? err->status : PEL_OK;
}

/* ---- Sharing ---- */

/* All that the results depend on. */
static char *key_of(const cli_input_work *j)
{
    struct stat file = {0};
    stat(j->input, &file);
    g_autofree char *command = cli_record_command(j->batch, j->input, j->paths);
    return g_strdup_printf("%s %zu %s%s %jd %jd.%ld", pel_version(), sizeof(pel_result), command,
                           j->batch->checksums, (intmax_t)file.st_size, (intmax_t)file.st_mtim.tv_sec,
                           file.st_mtim.tv_nsec);
}

/* A rank that was stated does just its share. One from the environment starts with its share and goes on to
 * what nobody has claimed, since the other tasks may each have been given a file of their own. */
static pel_status do_share(cli_input_work *j, const cli_spool *spool, cli_rank rank, pel_error *err)
{
    for (int round = 0; round < (j->batch->rank ? 1 : 2); round++) {
        for (size_t volume = 0; volume < spool->count; volume++) {
            bool claimed;
            if (cli_rank_owns(rank, volume) != (round == 0))
                continue;
            if (cli_blame(err, cli_spool_claim(&claimed, spool, volume, err), path_of(j, CLI_IMAGE)) ||
                (claimed && do_volume(j, spool, volume, err)))
                return err->status;
        }
    }
    return PEL_OK;
}

/* ---- Writing ---- */

/* The first time's PSFs as the channels of one volume, about a common centre. */
static pel_status save_kernels(cli_input_work *j, const cli_spool *spool, pel_error *err)
{
    pel_image all = {.channels = j->survey.input.layout.sizes[PEL_AXIS_C], .slices = 1};
    for (size_t c = 0; c < all.channels; c++) {
        const pel_image k = cli_spool_get(spool, c).kernel;
        all = (pel_image){NULL, MAX(all.height, k.height), MAX(all.width, k.width), all.channels,
                          .slices = MAX(all.slices, k.slices)};
    }
    if (pel_image_allocate(&all, err))
        return cli_blame(err, err->status, path_of(j, CLI_KERNEL));
    memset(all.data, 0, all.slices * all.height * all.width * all.channels * sizeof(float));
    for (size_t c = 0; c < all.channels; c++) {
        const pel_image k = cli_spool_get(spool, c).kernel;
        for (size_t row = 0; row < MAX(k.slices, 1) * k.height; row++) {
            const size_t z = row / k.height + all.slices / 2 - k.slices / 2,
                         y = row % k.height + all.height / 2 - k.height / 2;
            float *to = all.data +
                        ((z * all.height + y) * all.width + all.width / 2 - k.width / 2) * all.channels + c;
            for (size_t x = 0; x < k.width; x++)
                to[x * all.channels] = k.data[row * k.width + x];
        }
    }
    const pel_result first = cli_spool_get(spool, 0);
    g_autofree char *record = cli_record(j->batch, &first, 0);
    cli_writer_close(&j->writers[CLI_KERNEL]);
    const pel_status status = cli_volume_write(&j->writers[CLI_KERNEL], path_of(j, CLI_KERNEL), &all,
                                               first.problem.voxel, record, err);
    pel_image_free(&all);
    return status;
}

static pel_status save_report(cli_input_work *j, const cli_spool *spool, pel_error *err)
{
    turn_to(j, 0);
    j->picture.metadata.pages = spool->count;
    j->result = cli_spool_get(spool, 0);
    const bool failed =
        cli_volume_read(&j->picture.image, &j->survey.input, 0, err) || cli_work_save(j, CLI_REPORT, err);
    cli_picture_free(&j->picture);
    return failed ? err->status : PEL_OK;
}

static pel_image *image_of(pel_result *r, size_t kind)
{
    return (pel_image *[CLI_KERNEL]){&r->image, &r->lower, &r->upper, &r->residual}[kind];
}

static pel_status save_page(cli_input_work *j, const cli_spool *spool, const cli_hyperstack *out,
                            pel_image *values, pel_error *err)
{
    const pel_problem first = cli_spool_get(spool, 0).problem;
    for (size_t kind = 0; kind < CLI_KERNEL; kind++) {
        for (size_t volume = spool->count; volume-- > 0 && path_of(j, kind);) {
            if (!cli_page_holds(out, j->page, volume))
                continue;
            j->result = cli_spool_get(spool, volume);
            values->depth = image_of(&j->result, kind)->depth;
            cli_volume_to_page(values, out, j->page, image_of(&j->result, kind), volume);
        }
        j->result.problem.black = first.black;
        j->result.problem.white = first.white;
        *image_of(&j->result, kind) = *values;
        if (path_of(j, kind) && cli_work_save(j, kind, err))
            return err->status;
    }
    return PEL_OK;
}

static pel_status save_pages(cli_input_work *j, const cli_spool *spool, pel_error *err)
{
    const pel_image volume = cli_spool_get(spool, 0).image;
    const cli_hyperstack out =
        cli_hyperstack_cropped(&j->survey.input, (pel_rect){0, 0, volume.width, volume.height});
    pel_image values = out.first.image;
    pel_status status = cli_blame(err, pel_image_allocate(&values, err), j->input);
    for (j->page = 0; status == PEL_OK && j->page < out.first.metadata.pages; j->page++) {
        status = cli_reader_get(&j->picture, &j->reader, j->page, CLI_TAGS, err);
        j->picture.metadata.move.crop = j->batch->args.options.problem.crop;
        status = status ? status : save_page(j, spool, &out, &values, err);
        cli_picture_free(&j->picture);
    }
    pel_image_free(&values);
    return status;
}

static pel_status save_all(cli_input_work *j, const cli_spool *spool, pel_error *err)
{
    for (size_t volume = 0; volume < spool->count; volume++) {
        turn_to(j, volume);
        j->result = cli_spool_get(spool, volume);
        if (cli_work_make_room(&(bool){0}, j, err))
            return err->status;
    }
    for (j->page = 0; j->page < spool->count; j->page++) {
        j->result = cli_spool_get(spool, j->page);
        cli_work_record(j);
    }
    const bool failed = (path_of(j, CLI_KERNEL) && save_kernels(j, spool, err)) ||
                        (path_of(j, CLI_REPORT) && save_report(j, spool, err)) || save_pages(j, spool, err);
    return failed ? err->status : PEL_OK;
}

pel_status cli_work_on_volumes(cli_input_work *j, pel_error *err)
{
    const size_t count = cli_volume_count(&j->survey.input);
    cli_rank rank = {0, 1};
    turn_to(j, 0);
    if (j->batch->inputs->len == 1 && (count > 1 || j->batch->rank) &&
        cli_rank_find(&rank, j->batch->rank, err))
        return err->status;
    if (cli_blame(err, pel_image_check(&j->picture.image, err), j->input) ||
        cli_work_prepare(j, j->input, err))
        return err->status;
    g_autofree char *key = rank.count > 1 ? key_of(j) : NULL;
    g_auto(cli_spool) spool = {0};
    bool complete = false;
    if (cli_blame(err, cli_spool_open(&spool, path_of(j, CLI_IMAGE), key, count, err),
                  path_of(j, CLI_IMAGE)) ||
        do_share(j, &spool, rank, err) ||
        cli_blame(err, cli_spool_finish(&complete, &spool, err), path_of(j, CLI_IMAGE)))
        return err->status;
    j->unfinished = !complete;
    if (!complete)
        cli_say("rank %zu of %zu: done with its share of the %zu volumes; the last to finish writes %s",
                rank.index, rank.count, count, path_of(j, CLI_IMAGE));
    const pel_status status = complete ? save_all(j, &spool, err) : PEL_OK;
    j->result = (pel_result){0}; /* It was the spool's. */
    return status;
}
