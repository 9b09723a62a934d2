import java.io.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;

/** Makes real Hadoop write the files that sievefs must read: compressed text, and a job.xml. */
public final class HadoopWriter {
  /** Writes `input` line by line, as TextOutputFormat does, with the codec of `output`'s suffix. */
  private static void compressFile(Configuration conf, File input, File output) throws IOException {
    byte[] text = Files.readAllBytes(input.toPath());
    var codec = new CompressionCodecFactory(conf).getCodec(new Path(output.getName()));
    try (OutputStream stream = codec.createOutputStream(new FileOutputStream(output))) {
      for (int start = 0, end = 1; end <= text.length; end++) {
        if (end < text.length && text[end - 1] != '\n') continue;
        stream.write(text, start, end - start);
        start = end;
      }
    }
  }

  /** Writes the configuration of a job on `source`, with the call that JobSubmitter uses. */
  private static void writeJobFile(Configuration conf, File source, File output) throws IOException {
    Job job = Job.getInstance(conf);
    FileInputFormat.addInputPath(job, new Path(source.getAbsolutePath()));
    try (OutputStream stream = new FileOutputStream(output)) {
      job.getConfiguration().writeXml(stream);
    }
  }

  /** The arguments are --compress or --write-job, then INPUT OUTPUT pairs and -D options. */
  public static void main(String[] argv) throws IOException {
    Configuration conf = new Configuration();
    Deque<String> args = new ArrayDeque<>(Arrays.asList(argv));
    boolean compresses = args.pop().equals("--compress");
    while (!args.isEmpty()) {
      String first = args.pop();
      String second = args.pop();
      if (first.equals("-D")) conf.set(second.split("=", 2)[0], second.split("=", 2)[1]);
      else if (compresses) compressFile(conf, new File(first), new File(second));
      else writeJobFile(conf, new File(first), new File(second));
    }
  }
}
