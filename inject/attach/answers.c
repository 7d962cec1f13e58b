#include "answers.h"

#include <unistd.h>

#include "cuda_library.h"
#include "ktrace/event.h"
#include "recorder.h"
#include "text.h"

static enum kt_control_type prepare(int cupti, struct kt_error *err)
{
    char path[64] = "";
    if (cupti >= 0) /* Spelled unlike the tracer's own name, whose number it may have got. */
        KT_FORMAT(path, KT_CONTROL_INJECTED_PREFIX "./%d", cupti);
    if (kt_cuda_load(path, err) == 0)
        return KT_CONTROL_DONE;
    bool lacks_cupti = cupti < 0 && kt_cuda.driver_version && !kt_cuda.cupti;
    return lacks_cupti ? KT_CONTROL_NEEDS_CUPTI : KT_CONTROL_REFUSED;
}

static enum kt_control_type start(const struct kt_control_message *request, int trace,
                                  struct kt_error *err)
{
    struct kt_settings settings = {
        .output_fd = trace,
        .job = request->job,
        .max_bytes = KT_UNKNOWN64,
        .min_free_bytes = request->min_free_bytes,
        .times_whole_graphs = request->times_whole_graphs,
        .quiet = true,
    };
    KT_FORMAT(settings.output, "%s", request->text);
    return kt_recorder_attach(&settings, err) == 0 ? KT_CONTROL_DONE : KT_CONTROL_REFUSED;
}

bool kt_answer(struct kt_control_message *message, int fd)
{
    struct kt_control_message answer = {.type = KT_CONTROL_REFUSED};
    struct kt_error err = {.message = "it has no descriptor to spare"};
    if (kt_recorder_is_recording(answer.text))
        answer.type = KT_CONTROL_BUSY;
    else if (message->type == KT_CONTROL_PREPARE)
        answer.type = prepare(fd, &err);
    else if (message->type == KT_CONTROL_START && fd > STDERR_FILENO)
        answer.type = start(message, fd, &err);

    bool has_started = message->type == KT_CONTROL_START && answer.type == KT_CONTROL_DONE;
    if (!has_started && fd >= 0)
        close(fd);
    if (answer.type == KT_CONTROL_REFUSED)
        KT_FORMAT(answer.text, "%s", err.message);
    answer.driver_version = kt_cuda.driver_version;
    *message = answer;
    return has_started;
}
