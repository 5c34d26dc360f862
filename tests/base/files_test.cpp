#include <fcntl.h>

#include "base/atomic_file.hpp"
#include "base/line_reader.hpp"
#include "support/bench_fixture.hpp"

namespace gpuspan::test {
namespace {

class Files : public WithFiles {
 protected:
  static Words lines_of(const std::string& file, size_t limit = 1 << 20) {
    Words lines;
    for (LineReader reader(file, limit); reader.next();) lines.emplace_back(reader.line());
    return lines;
  }
};

TEST_F(Files, EveryLineEndingGivesTheSameLines) {
  for (const char* text : {"a\n\nb\n", "a\r\n\r\nb\r\n", "a\r\rb",
                           "\xEF\xBB\xBF"
                           "a\n\nb"}) {
    EXPECT_EQ(lines_of(write("plain", text)), (Words{"a", "", "b"}));
    EXPECT_EQ(lines_of(write_gzip("packed", text)), (Words{"a", "", "b"}));
  }
}

TEST_F(Files, ALineEndingMayStraddleTwoReads) {
  for (size_t length = 65533; length < 65539; ++length) {
    EXPECT_EQ(lines_of(write("long", std::string(length, 'x') + "\r\ny")),
              (Words{std::string(length, 'x'), "y"}));
  }
}

TEST_F(Files, UnreadableTextIsRefusedWithItsPlace) {
  const std::string packed = read_file(write_gzip("whole", std::string(1000, 'x') + "\n"));
  EXPECT_THAT(message_of([&] { lines_of(write("cut", packed.substr(0, packed.size() - 6))); }),
              HasSubstr("cut off"));
  EXPECT_THAT(message_of([&] { lines_of(write("more", packed + "text")); }),
              HasSubstr("followed by something else"));
  EXPECT_EQ(lines_of(write("twice", packed + packed)).size(), 2);
  EXPECT_THAT(message_of([&] { lines_of(write("wide", std::string("a\nb\0", 4))); }),
              HasSubstr("wide:2: a NUL byte"));
  EXPECT_THAT(message_of([&] { lines_of(write("long", "abcdef"), 5); }),
              HasSubstr("long:1: the line is longer"));
  EXPECT_THAT(message_of([&] { lines_of(path("absent")); }), HasSubstr("No such file"));
  EXPECT_THAT(message_of([&] { lines_of(path("")); }), HasSubstr("Is a directory"));
}

TEST_F(Files, AnUncommittedFileLeavesTheOldOneAndNothingElse) {
  const std::string file = write("result", "old");
  AtomicFile(file).write("half");
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(path("")), {}), 1);
}

TEST_F(Files, CommittingThroughALinkReplacesItsTarget) {
  std::filesystem::create_symlink(write("target", "old"), path("link"));
  AtomicFile file(path("link"));
  file.write("new");
  file.commit();
  EXPECT_EQ(read_file(path("target")), "new");
  EXPECT_TRUE(std::filesystem::is_symlink(path("link")));
}

TEST_F(Files, AFileBehindADescriptorIsAppendedTo) {
  const int log = open(write("log", "earlier ").c_str(), O_WRONLY | O_APPEND);
  AtomicFile file("/dev/fd/" + std::to_string(log));
  file.write("later");
  file.commit();
  close(log);
  EXPECT_EQ(read_file(path("log")), "earlier later");
}

TEST_F(Files, AFullDiskIsAnError) {
  AtomicFile file("/dev/full");
  file.write("text");
  EXPECT_THAT(message_of([&] { file.commit(); }, ExitStatus::machine_lacks), HasSubstr("No space left"));
}

}  // namespace
}  // namespace gpuspan::test
