#include "io/posix_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace gpuproc {

PosixFile::PosixFile(const std::filesystem::path& path, int flags, Fault fault, std::string label)
    : fault_(fault),
      label_(std::move(label)),
      descriptor_(open(path.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail((flags & O_CREAT) != 0 ? "create" : "open");
}

PosixFile::PosixFile(int descriptor, Fault fault, std::string label)
    : fault_(fault), label_(std::move(label)), descriptor_(fcntl(descriptor, F_DUPFD_CLOEXEC, 0)) {
  if (descriptor_ < 0) fail("open");
}

PosixFile::~PosixFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void PosixFile::read(Index offset, Index bytes, std::byte* out) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, out + done, bytes - done, offset + done);
    if (count == 0) {
      throw Error(fault_, fmt::format("{} is truncated: it has no byte {}", label_, offset + done));
    }
    if (count < 0 && errno != EINTR) fail("read");
    done += std::max<Index>(count, 0);
  }
}

void PosixFile::write(Index offset, Index bytes, const std::byte* data) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t count = pwrite(descriptor_, data + done, bytes - done, offset + done);
    if (count < 0 && errno != EINTR) fail("write");
    done += std::max<Index>(count, 0);
  }
}

void PosixFile::reserve(Index offset, Index bytes) const {
  if (bytes > 0 && fallocate(descriptor_, 0, offset, bytes) != 0 && errno != EOPNOTSUPP &&
      errno != ENOSYS) {
    fail("make room for");
  }
}

void PosixFile::start_sync(Index offset, Index bytes) const {
  sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);  // sync() reports failures.
}

void PosixFile::sync() const {
  if (fsync(descriptor_) != 0 && errno != EINVAL) fail("flush");
}

void PosixFile::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail("write");
}

Index PosixFile::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("examine");
  return status.st_size;
}

void PosixFile::fail(const char* action) const {
  const std::string cause = std::generic_category().message(errno);
  throw Error(fault_, fmt::format("cannot {} {}: {}", action, label_, cause));
}

}  // namespace gpuproc
