// Writing a file so that a crash or a full disk leaves either the old one or the new one.
#pragma once

#include <filesystem>
#include <string_view>

namespace digits {

// Both throw std::runtime_error with the path and the cause.
void check_writable(const std::filesystem::path& path);
void write_atomically(const std::filesystem::path& path, std::string_view bytes);

}  // namespace digits
