import java.io.DataInputStream;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.ApiVersionsResponse;
import org.apache.kafka.common.message.ApiVersionsResponseData;
import org.apache.kafka.common.requests.FetchResponse;
import org.apache.kafka.common.requests.ResponseHeader;

/** Parses replies as the Java client does. Input is key, version, size and frame of each; output is a line for each. */
public class Decode {
    public static void main(String[] args) throws IOException {
        DataInputStream input = new DataInputStream(new ByteArrayInputStream(System.in.readAllBytes()));
        StringBuilder outcomes = new StringBuilder();
        while (input.available() > 0) {
            ApiKeys key = ApiKeys.forId(input.readShort());
            short version = input.readShort();
            ByteBuffer frame = ByteBuffer.wrap(input.readNBytes(input.readInt()));
            try {
                decode(key, version, frame);
                outcomes.append(frame.hasRemaining() ? frame.remaining() + " bytes are left over" : "ok");
            } catch (RuntimeException e) {
                outcomes.append(e.toString().replace('\n', ' '));
            }
            outcomes.append('\n');
        }
        System.out.print(outcomes);
    }

    private static void decode(ApiKeys key, short version, ByteBuffer frame) {
        ResponseHeader.parse(frame, key.responseHeaderVersion(version));
        ByteBufferAccessor body = new ByteBufferAccessor(frame);
        // The client's own parser of ApiVersions hides a failure by trying version 0.
        AbstractResponse response = key == ApiKeys.API_VERSIONS
            ? new ApiVersionsResponse(new ApiVersionsResponseData(body, version))
            : AbstractResponse.parseResponse(key, body, version);
        response.errorCounts();
        if (response instanceof FetchResponse fetch) {
            fetch.data().responses().forEach(topic -> topic.partitions().forEach(partition ->
                FetchResponse.recordsOrFail(partition).batches().forEach(batch -> {
                    batch.ensureValid();
                    batch.forEach(record -> record.ensureValid());
                })));
        }
    }
}
