// A custom network and loss:
//   pipeline run train.graph.json --plugin examples/dilated-net.ts --set network=dilated-net --set loss=tversky --output model
import { choroidTruth, conv, convNormRelu, defineLoss, defineNetwork, double, tf, z } from 'choroid-pipeline/networks';

const dilatedNet = defineNetwork({
  summary: 'Dilated convolutions at half size, for the choroid alone.',
  options: z.strictObject({ name: z.literal('dilated-net'), width: z.int().min(1).default(12) }),
  build: ({ width }) => ({
    targets: ['choroid'],
    multiple: 2,
    forward(scope, image) {
      let x = convNormRelu(scope.at('stem'), image, width, { size: 4, stride: 2 });
      for (const dilation of [1, 2, 4, 8])
        x = tf.add(x, convNormRelu(scope.at(`rate${dilation}`), x, width, { dilation }));
      return { choroid: double(conv(scope.at('head'), x, 1, { size: 1, bias: true })) };
    },
  }),
});

const tversky = defineLoss({
  summary: 'Like the Dice loss, but a missed pixel costs more than a false one.',
  compute({ choroid }, labels) {
    const { truth, known } = choroidTruth(labels);
    const predicted = tf.mul(tf.sigmoid(choroid!), known);
    const weightedSize = tf.add(tf.mul(tf.sum(truth), 0.7), tf.mul(tf.sum(predicted), 0.3));
    return tf.sub(1, tf.div(tf.sum(tf.mul(predicted, truth)), tf.add(weightedSize, 1)));
  },
});

export const networks = [dilatedNet];
export const losses = { tversky };
