#include "base/files.h"

#include "base/wide.h"

#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdatomic.h>

#define UNIQUE_LETTERS 6
#define UNIQUE_TRIES 100

static int last_error_number(void) {
    switch (GetLastError()) {
    case ERROR_FILE_NOT_FOUND:
    case ERROR_PATH_NOT_FOUND:
    case ERROR_BAD_NETPATH: return ENOENT;
    case ERROR_FILE_EXISTS:
    case ERROR_ALREADY_EXISTS: return EEXIST;
    case ERROR_ACCESS_DENIED:
    case ERROR_SHARING_VIOLATION: return EACCES;
    case ERROR_WRITE_PROTECT: return EROFS;
    case ERROR_DISK_FULL: return ENOSPC;
    case ERROR_INSUFFICIENT_BUFFER:
    case ERROR_FILENAME_EXCED_RANGE: return ENAMETOOLONG;
    case ERROR_NO_UNICODE_TRANSLATION: return EILSEQ;
    case ERROR_INVALID_NAME: return EINVAL;
    default: return EIO;
    }
}

static bool checked(bool succeeded) {
    if (!succeeded)
        errno = last_error_number();
    return succeeded;
}

/* As on POSIX, the file may be removed or renamed while it is open. NULL on failure. */
static HANDLE open_handle(const char *path, DWORD access, DWORD disposition, bool follow_link) {
    wf_wide_path wide;
    if (!checked(wf_widen(path, wide)))
        return NULL;
    DWORD flags = FILE_FLAG_BACKUP_SEMANTICS | (follow_link ? 0 : FILE_FLAG_OPEN_REPARSE_POINT);
    HANDLE file = CreateFileW(wide, access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                              NULL, disposition, flags, NULL);
    return checked(file != INVALID_HANDLE_VALUE) ? file : NULL;
}

static int to_descriptor(HANDLE file, int flags) {
    int descriptor = file ? _open_osfhandle((intptr_t)file, flags | _O_NOINHERIT) : -1;
    if (file && descriptor < 0)
        CloseHandle(file);
    return descriptor;
}

static size_t separators(const char *text) {
    return strspn(text, WF_SEPARATORS);
}

size_t wf_root_bytes(const char *path) {
    if (*path && path[1] == ':')
        return 2 + separators(path + 2);
    size_t bytes = separators(path);
    for (int parts = bytes == 2 ? 2 : 0; parts > 0; parts--) { /* a server, and its share */
        bytes += strcspn(path + bytes, WF_SEPARATORS);
        bytes += separators(path + bytes);
    }
    return bytes;
}

static bool is_link(HANDLE file) {
    FILE_ATTRIBUTE_TAG_INFO tag;
    return GetFileInformationByHandleEx(file, FileAttributeTagInfo, &tag, sizeof tag) &&
           tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT &&
           IsReparseTagNameSurrogate(tag.ReparseTag);
}

bool wf_file_inspect(const char *path, bool follow_link, wf_file_info *out) {
    HANDLE file = open_handle(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, follow_link);
    if (!file)
        return false;
    BY_HANDLE_FILE_INFORMATION about = {0};
    bool plain = GetFileType(file) == FILE_TYPE_DISK && GetFileInformationByHandle(file, &about) &&
                 !is_link(file);
    CloseHandle(file);
    bool folder = about.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY;
    FILETIME time = about.ftLastWriteTime;
    *out = (wf_file_info){
        .is_regular = plain && !folder,
        .is_folder = plain && folder,
        .bytes = (uint64_t)about.nFileSizeHigh << 32 | about.nFileSizeLow,
        .modified_s = 1e-7 * (double)((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime)};
    return true;
}

bool wf_real_path(const char *path, char out[WF_PATH_BYTES]) {
    HANDLE file = open_handle(path, 0, OPEN_EXISTING, true);
    if (!file)
        return false;
    wf_wide_path wide;
    DWORD length = GetFinalPathNameByHandleW(file, wide, WF_PATH_BYTES, 0);
    bool found = checked(length && length < WF_PATH_BYTES && wf_narrow(wide, out, WF_PATH_BYTES));
    CloseHandle(file);
    for (char *at = out; found && (at = strchr(at, '\\'));)
        *at = '/';
    return found;
}

FILE *wf_fopen(const char *path, const char *mode) {
    wf_wide_path wide, wide_mode;
    wf_file_info about;
    if (!checked(wf_widen(path, wide) && wf_widen(mode, wide_mode)))
        return NULL;
    FILE *file = _wfopen(wide, wide_mode);
    if (!file && errno == EACCES) /* which is said of a folder too */
        errno = wf_file_inspect(path, true, &about) && about.is_folder ? EISDIR : EACCES;
    return file;
}

/* Files that a cloud drive holds are reparse points too, and must be opened the usual way. */
int wf_file_open(const char *path, bool follow_link) {
    wf_file_info about;
    if (!follow_link && wf_file_inspect(path, false, &about) && !about.is_regular) {
        errno = EINVAL;
        return -1;
    }
    return to_descriptor(open_handle(path, GENERIC_READ, OPEN_EXISTING, true), _O_RDONLY);
}

int wf_file_create_unique(char *path) {
    static atomic_uint made;
    char *letters = path + strlen(path) - UNIQUE_LETTERS;
    for (int tries = 0; tries < UNIQUE_TRIES; tries++) {
        unsigned number = ((unsigned)GetCurrentProcessId() * 4099 + made++) & 0xffffff;
        snprintf(letters, UNIQUE_LETTERS + 1, "%06x", number);
        HANDLE file = open_handle(path, GENERIC_READ | GENERIC_WRITE, CREATE_NEW, false);
        if (file || errno != EEXIST)
            return to_descriptor(file, _O_RDWR);
    }
    return -1;
}

/* A file that is open cannot be opened again without sharing. */
void wf_file_remove_unheld(const char *path) {
    wf_wide_path wide;
    if (!wf_widen(path, wide))
        return;
    HANDLE file = CreateFileW(wide, DELETE, 0, NULL, OPEN_EXISTING,
                              FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    if (file != INVALID_HANDLE_VALUE)
        CloseHandle(file);
}

bool wf_file_replace(const char *from, const char *to) {
    wf_wide_path wide_from, wide_to;
    return checked(wf_widen(from, wide_from) && wf_widen(to, wide_to) &&
                   MoveFileExW(wide_from, wide_to, MOVEFILE_REPLACE_EXISTING));
}

bool wf_file_sync(int descriptor) {
    return _commit(descriptor) == 0;
}

bool wf_file_touch(const char *path) {
    HANDLE file = open_handle(path, FILE_WRITE_ATTRIBUTES, OPEN_EXISTING, true);
    if (!file)
        return false;
    FILETIME now;
    GetSystemTimeAsFileTime(&now);
    bool touched = checked(SetFileTime(file, NULL, NULL, &now));
    CloseHandle(file);
    return touched;
}

bool wf_file_remove(const char *path) {
    wf_wide_path wide;
    return checked(wf_widen(path, wide) && DeleteFileW(wide));
}

bool wf_folder_make(const char *path, bool is_private) {
    (void)is_private;
    wf_wide_path wide;
    return checked(wf_widen(path, wide) && CreateDirectoryW(wide, NULL));
}

bool wf_folder_remove(const char *path) {
    wf_wide_path wide;
    return checked(wf_widen(path, wide) && RemoveDirectoryW(wide));
}

void wf_folder_list(const char *path, void (*visit)(void *user, const char *name), void *user) {
    char text[WF_PATH_BYTES];
    wf_wide_path pattern;
    if (snprintf(text, sizeof text, "%s/*", path) >= WF_PATH_BYTES || !wf_widen(text, pattern))
        return;
    WIN32_FIND_DATAW entry;
    HANDLE search = FindFirstFileW(pattern, &entry);
    if (search == INVALID_HANDLE_VALUE)
        return;
    do {
        if (wf_narrow(entry.cFileName, text, sizeof text))
            visit(user, text);
    } while (FindNextFileW(search, &entry));
    FindClose(search);
}

bool wf_path_variable(const char *name, char out[WF_PATH_BYTES]) {
    wf_wide_path wide_name, value;
    DWORD length =
        wf_widen(name, wide_name) ? GetEnvironmentVariableW(wide_name, value, WF_PATH_BYTES) : 0;
    return length && length < WF_PATH_BYTES && wf_narrow(value, out, WF_PATH_BYTES);
}

bool wf_cache_home(char out[WF_PATH_BYTES]) {
    return (wf_path_variable("XDG_CACHE_HOME", out) && wf_root_bytes(out)) ||
           wf_path_variable("LOCALAPPDATA", out);
}
