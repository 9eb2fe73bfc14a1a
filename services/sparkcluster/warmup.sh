# Resolves packages into a node's cache.
# Arguments: the cache's root, the directory to fill, one to keep, spark-submit's options.
set -eu
root=$1 fill=$2 keep=$3
shift 3
work=$(mktemp -d)

# Whatever else is here was an earlier cluster's, or an earlier update's.
find "$root" -mindepth 1 -maxdepth 1 ! -name "$keep" ! -name "$fill" -exec rm -rf {} +

# spark-submit resolves before it runs a class, and this class only prints a version.
if ! "${SPARK_HOME:-/opt/spark}/bin/spark-submit" --master local --conf "spark.jars.ivy=$work/ivy" "$@" \
  --class org.apache.spark.deploy.SparkSubmit spark-internal --version >"$work/log" 2>&1; then
  cat "$work/log"
  # The log's tail becomes the pod's message, so it ends with the causes.
  echo '--- cause'
  { grep -E 'Exception|Server access|SERVER ERROR' "$work/log" || tail -n 5 "$work/log"; } | tail -n 5 | cut -c 1-350
  exit 1
fi
cat "$work/log"

mkdir "$root/new"
cp -R "$work/ivy/cache" "$root/new/"
chmod -R a+rX "$root/new"
rm -rf "${root:?}/$fill"
mv "$root/new" "$root/$fill"
