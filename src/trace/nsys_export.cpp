#include "trace/nsys_export.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/error.hpp"
#include "base/host.hpp"

namespace gpuspan::trace {
namespace {

namespace fs = std::filesystem;

bool run_succeeds(std::vector<std::string> words, const fs::path& log) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  return error == 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && status == 0;
}

std::string last_words(const fs::path& log) {
  constexpr size_t max_bytes = 500;
  std::ostringstream stream;
  stream << std::ifstream(log).rdbuf();
  std::string text = stream.str();
  text.erase(text.find_last_not_of("\r\n ") + 1);
  return text.substr(text.size() - std::min(text.size(), max_bytes));
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("/._-").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

fs::path export_nsys_report(const fs::path& report, const fs::path& folder) {
  const auto nsys = find_on_path("nsys");
  if (!nsys) {
    fail(ExitStatus::bad_input,
         "only Nsight Systems can read this file, and nsys is not on PATH. Where it is installed, run\n"
         "  nsys export --type sqlite --output {} {}\nand give gpuspan the result",
         shell_word(fs::path(report).replace_extension(".sqlite")), shell_word(report));
  }
  fs::path database = folder / "export.sqlite";
  const fs::path log = folder / "export.log";
  if (!run_succeeds({*nsys, "export", "--type", "sqlite", "--output", database, fs::absolute(report)}, log) ||
      !fs::exists(database)) {
    fail(ExitStatus::bad_input, "nsys export failed: {}", last_words(log));
  }
  return database;
}

}  // namespace gpuspan::trace
