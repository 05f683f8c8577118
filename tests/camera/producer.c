/* A GenTL producer for tests. It is the genicam wheel's simulator, except that it serves the *.frame files in the
   folder $TEST_CAMERA in order, and is absent, fails or hangs while a file of that name is there. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <glob.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
enum { NEW_BUFFER = 1, IO_ERROR = -1010, TIMEOUT = -1011 };
enum { BASE = 0, INCOMPLETE = 7, WIDTH = 10, HEIGHT = 11, PADDING = 14, FRAME_ID = 16, FORMAT = 20 };

static void *stream, *buffer_event;
static struct { uint64_t format, width, height, padding, id, incomplete; } frame;

static const char *in_folder(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", getenv("TEST_CAMERA"), name);
    return path;
}

static int told(const char *fault) { return access(in_folder(fault), F_OK) == 0; }

int IFGetNumDevices(void *interface, uint32_t *count) {
    int error = REAL(IFGetNumDevices)(interface, count);
    if (told("absent")) *count = 0;
    return error;
}

int GCRegisterEvent(void *source, int kind, void **event) {
    int error = REAL(GCRegisterEvent)(source, kind, event);
    if (kind == NEW_BUFFER) stream = source, buffer_event = *event;
    return error;
}

int DSGetBufferInfo(void *owner, void *buffer, int what, int *type, void *value, size_t *size) {
    uint64_t *told[] = {[WIDTH] = &frame.width, [HEIGHT] = &frame.height, [PADDING] = &frame.padding,
                        [FRAME_ID] = &frame.id, [FORMAT] = &frame.format};
    int error = REAL(DSGetBufferInfo)(owner, buffer, what, type, value, size);
    if (error || !value) return error;
    if (what == INCOMPLETE) *(uint8_t *)value = frame.incomplete;
    else if (what >= 0 && what <= FORMAT && told[what]) *(uint64_t *)value = *told[what];
    return 0;
}

int EventGetData(void *event, void **data, size_t *size, uint64_t timeout_ms) {
    if (event != buffer_event) return REAL(EventGetData)(event, data, size, timeout_ms);
    while (told("hang")) usleep(10000);
    if (told("fail")) return IO_ERROR;
    glob_t found;
    if (glob(in_folder("*.frame"), 0, NULL, &found)) return usleep(1000), TIMEOUT;
    int type, error = REAL(EventGetData)(event, data, size, timeout_ms);
    if (!error) {
        void *pixels;
        size_t length = sizeof pixels;
        REAL(DSGetBufferInfo)(stream, data[0], BASE, &type, &pixels, &length);
        FILE *file = fopen(found.gl_pathv[0], "rb");
        fread(&frame, sizeof frame, 1, file);
        fread(pixels, 1, 2048 * 2048 * 3, file);
        fclose(file);
        unlink(found.gl_pathv[0]);
    }
    globfree(&found);
    return error;
}
