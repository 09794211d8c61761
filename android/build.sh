#!/usr/bin/env bash
# Builds the app into out/, with Maven and Debian's tools in place of the Android SDK.
set -euo pipefail
cd "$(dirname "$0")"

apk=out/ftm-ranging.apk
min_sdk=28
target_sdk=35
resources=/usr/share/android-framework-res/framework-res.apk
# Android Studio's key too. A phone takes an update only if it is signed with the same key.
keystore=${ANDROID_USER_HOME:-$HOME/.android}/debug.keystore

if ! command -v javac >/dev/null || ! command -v mvn >/dev/null; then
  echo "The app needs JDK 25 and Maven 3.10." >&2
  exit 1
fi
missing=()
for need in aapt2:aapt zipalign:zipalign apksigner:apksigner; do
  command -v "${need%:*}" >/dev/null || missing+=("${need#*:}")
done
[ -e $resources ] || missing+=(android-framework-res)
if [ ${#missing[@]} -gt 0 ]; then
  echo "The app needs more tools: sudo apt install ${missing[*]}" >&2
  exit 1
fi

mvn --batch-mode --quiet compile
# Below 26, dx refuses a lambda. From 26 on it would pass one, which no phone could run.
java -cp build/dependency/dalvik-dx.jar com.android.dx.command.Main \
  --dex --min-sdk-version=24 --output=build/classes.dex build/classes

# Gradle wants the package out of the manifest, and aapt2 wants it in.
sed 's/<manifest /&package="org.ftmlocalization.app" /' app/src/main/AndroidManifest.xml \
  >build/AndroidManifest.xml
version=$(sed -n 's|.*<version>\(.*\)</version>.*|\1|p' ../package.xml)
IFS=. read -r major minor patch <<<"$version"
aapt2 compile --dir app/src/main/res -o build/resources.zip
aapt2 link -I $resources --manifest build/AndroidManifest.xml -o build/unaligned.apk \
  --min-sdk-version $min_sdk --target-sdk-version $target_sdk \
  --version-name "$version" --version-code $((10000 * major + 100 * minor + patch)) \
  build/resources.zip
aapt add -k build/unaligned.apk build/classes.dex >/dev/null
zipalign -f 4 build/unaligned.apk build/unsigned.apk

if [ ! -e "$keystore" ]; then
  mkdir -p "$(dirname "$keystore")"
  (
    umask 077
    keytool -genkeypair -keystore "$keystore" -storepass android -keypass android \
      -alias androiddebugkey -dname "CN=Android Debug" -keyalg RSA -validity 10950
  )
fi
mkdir -p ../out
apksigner sign --ks "$keystore" --ks-pass pass:android --v4-signing-enabled false \
  --out ../$apk build/unsigned.apk
apksigner verify ../$apk
zipalign -c 4 ../$apk
echo "Built $apk. Install it with: adb install -r $apk"
