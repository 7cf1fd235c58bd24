#include "io/hdf5/heap_text.hpp"

#include <cstring>
#include <optional>

#include "io/hdf5/read/open_file.hpp"
#include "io/posix_file.hpp"

namespace gpuproc::hdf5 {
namespace {

constexpr const char* kTag = "gpuproc: the place of a text in the heap";

/// A conversion from text to our opaque type that changes nothing. Reading through it yields what
/// the attribute itself stores: where its text is.
herr_t keep_stored_bytes(hid_t /*from*/, hid_t to, H5T_cdata_t* step, std::size_t /*count*/,
                         std::size_t /*stride*/, std::size_t /*background_stride*/,
                         void* /*values*/, void* /*background*/, hid_t /*transfer*/) {
  if (step->command != H5T_CONV_INIT) return 0;
  char* tag = H5Tget_tag(to);
  const bool ours = tag != nullptr && std::strcmp(tag, kTag) == 0;
  H5free_memory(tag);
  return ours ? 0 : -1;
}

std::string stored_bytes(const H5::Attribute& attribute, const H5::DataType& text,
                         std::size_t size) {
  const Id opaque(H5Tcreate(H5T_OPAQUE, size));
  check(H5Tset_tag(*opaque, kTag));
  [[maybe_unused]] static const herr_t registered =
      check(H5Tregister(H5T_PERS_SOFT, "gpuproc", text.getId(), *opaque, keep_stored_bytes));
  std::string bytes(size, '\0');
  check(H5Aread(attribute.getId(), *opaque, bytes.data()));
  return bytes;
}

/// Little-endian, and capped at kHuge.
Index number_at(const std::string& bytes, Index offset, Index size) {
  Index number = 0;
  for (Index i = offset + size; i-- > offset;) {
    number = std::min(kHuge, capped_product(number, 256) + static_cast<unsigned char>(bytes[i]));
  }
  return number;
}

/// Object `wanted` of the heap at `address`; nothing if the heap is damaged.
///
/// A heap starts with "GCOL", four more bytes and its size. Each object starts with its number in
/// two bytes, six more and its size. All is padded to multiples of eight. Object 0 is free space.
std::optional<std::string> heap_object(const PosixFile& file, Index address, Index size_bytes,
                                       Index wanted) {
  const Index header = round_up(8 + size_bytes, 8);
  const auto read = [&](Index bytes) {
    std::string text(bytes <= file.size() - address ? bytes : 0, '\0');
    file.read(address, length_of(text), reinterpret_cast<std::byte*>(text.data()));
    return text;
  };
  const std::string start = read(header);
  if (!start.starts_with("GCOL")) return std::nullopt;
  const Index heap_size = number_at(start, 8, size_bytes);
  if (heap_size > kGiB) return std::nullopt;
  const std::string heap = read(heap_size);
  std::optional<std::string> found;
  for (Index at = header; at + header <= length_of(heap);) {
    const Index number = number_at(heap, at, 2);
    const Index size = number_at(heap, at + 8, size_bytes);
    if (number == 0 ? size == 0 : size > length_of(heap) - at - header) return std::nullopt;
    if (number == wanted && number != 0) found = heap.substr(at + header, size);
    at += number == 0 ? size : header + round_up(size, 8);
  }
  return found;
}

}  // namespace

std::string read_text(const H5::Attribute& attribute) {
  const H5::DataType type = attribute.getDataType();
  const Id file(H5Iget_file_id(attribute.getId()));
  unsigned intent = 0;
  check(H5Fget_intent(*file, &intent));
  // The heap of a file that we are writing may not be on disk yet.
  if (!type.isVariableStr() || (intent & H5F_ACC_RDWR) != 0) {
    std::string text;
    attribute.read(type, text);
    return text;
  }
  const Id creation(H5Fget_create_plist(*file));
  std::size_t address_bytes = 0;
  std::size_t size_bytes = 0;
  hsize_t user_block = 0;
  check(H5Pget_sizes(*creation, &address_bytes, &size_bytes));
  check(H5Pget_userblock(*creation, &user_block));

  // The text's length, its heap's address, and its number there.
  const std::string place = stored_bytes(attribute, type, 4 + address_bytes + 4);
  const Index length = number_at(place, 0, 4);
  if (length == 0) return "";
  const Index address =
      static_cast<Index>(user_block) + number_at(place, 4, static_cast<Index>(address_bytes));
  const std::string name = file_name_of(*file);
  const std::optional<std::string> text =
      heap_object(PosixFile(descriptor_of(*file), Fault::input, name), address,
                  static_cast<Index>(size_bytes), number_at(place, length_of(place) - 4, 4));
  if (!text || length_of(*text) != length) {
    throw InputError("{} is damaged: the text of its attribute '{}' cannot be read", name,
                     attribute.getName());
  }
  return *text;
}

}  // namespace gpuproc::hdf5
