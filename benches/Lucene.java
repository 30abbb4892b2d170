// Times Lucene's top 10 in one thread, on one segment, with no query cache and no count of all hits.
//
// Arguments: a file with a document on each line, a folder for the index, and a file of lines
// "kind TAB name TAB words". Prints "name TAB mean seconds" for each name.

import java.nio.file.*;
import java.util.*;
import org.apache.lucene.analysis.standard.StandardAnalyzer;
import org.apache.lucene.document.*;
import org.apache.lucene.index.*;
import org.apache.lucene.search.*;
import org.apache.lucene.store.FSDirectory;

public class Lucene {
    static final String BODY = "body";
    static final long WARM_UP_NANOS = 1_500_000_000L;
    static final int ROUNDS = 3;

    static Query query(String kind, String text) {
        String[] words = text.split(" ");
        switch (kind) {
            case "phrase": return new PhraseQuery(BODY, words);
            case "prefix": return new PrefixQuery(new Term(BODY, text));
            case "typo": return new FuzzyQuery(new Term(BODY, text), text.length() < 9 ? 1 : 2);
        }
        var role = kind.equals("all") ? BooleanClause.Occur.MUST : BooleanClause.Occur.SHOULD;
        var builder = new BooleanQuery.Builder();
        for (String word : words) builder.add(new TermQuery(new Term(BODY, word)), role);
        return builder.build();
    }

    static long time(IndexSearcher searcher, List<String[]> queries) throws Exception {
        long start = System.nanoTime();
        for (String[] line : queries)
            searcher.search(query(line[0], line[2]), new TopScoreDocCollectorManager(10, 10));
        return System.nanoTime() - start;
    }

    public static void main(String[] arguments) throws Exception {
        var folder = FSDirectory.open(Path.of(arguments[1]));
        var settings = new IndexWriterConfig(new StandardAnalyzer()).setRAMBufferSizeMB(1024);
        try (var writer = new IndexWriter(folder, settings)) {
            for (String text : Files.readAllLines(Path.of(arguments[0])))
                writer.addDocument(List.of(new TextField(BODY, text, Field.Store.NO)));
            writer.forceMerge(1);
        }
        IndexSearcher.setMaxClauseCount(1 << 20);
        var searcher = new IndexSearcher(DirectoryReader.open(folder));
        searcher.setQueryCache(null);
        var byName = new LinkedHashMap<String, List<String[]>>();
        for (String line : Files.readAllLines(Path.of(arguments[2]))) {
            String[] parts = line.split("\t");
            byName.computeIfAbsent(parts[1], name -> new ArrayList<>()).add(parts);
        }
        for (var named : byName.entrySet()) {
            for (long spent = 0; spent < WARM_UP_NANOS; ) spent += time(searcher, named.getValue());
            long best = Long.MAX_VALUE;
            for (int round = 0; round < ROUNDS; round++) best = Math.min(best, time(searcher, named.getValue()));
            System.out.println(named.getKey() + "\t" + best / 1e9 / named.getValue().size());
        }
    }
}
