#include "io/hdf5/write/output_file.hpp"

#include <unistd.h>

#include "io/hdf5/locking.hpp"

namespace gpuproc::hdf5 {

OutputFile::OutputFile(const StagedPath& staged, Mode mode)
    : context_("cannot write " + staged.target().string()) {
  hdf5::guarded(Fault::output, context_, [&] {
    const H5::FileAccPropList access;
    access.setSec2();
    without_locking(access.getId());  // Nobody else knows the temporary name.
    // This version's metadata has checksums, so that damage is an error and not a crash.
    access.setLibverBounds(H5F_LIBVER_V110, H5F_LIBVER_V110);
    access.setSieveBufSize(0);  // Or closing a dataset would write, and could fail.
    access.setAlignment(kMiB, 4 * kKiB);
    const H5::FileCreatPropList creation;
    check(H5Pset_obj_track_times(creation.getId(), false));  // The same job gives the same bytes.
    // netCDF reads objects in this order, or else by name, and must meet a type before its users.
    check(H5Pset_link_creation_order(creation.getId(),
                                     H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    const auto no_signal = StagedPath::delay_abandoning();
    file_ = hold(H5::H5File(staged.temporary().c_str(),
                            mode == Mode::create ? H5F_ACC_EXCL : H5F_ACC_RDWR, creation, access));
  });
}

OutputFile::~OutputFile() {
  const auto lock = lock_library();
  const hid_t id = file_->getId();
  if (H5Fflush(id, H5F_SCOPE_LOCAL) >= 0) return;
  H5Iinc_ref(id);
  void* descriptor = nullptr;
  if (H5Fget_vfd_handle(id, H5P_DEFAULT, &descriptor) < 0) return;
  [[maybe_unused]] const int emptied = ftruncate(*static_cast<int*>(descriptor), 0);
}

void OutputFile::flush() const {
  guarded([](H5::H5File& file) { file.flush(H5F_SCOPE_LOCAL); });
}

}  // namespace gpuproc::hdf5
