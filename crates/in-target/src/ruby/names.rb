# frozen_string_literal: true

module Casebook
  # Which methods a name such as `add` or `Cart#add` means.
  module Names
    MAX_GAPS = 3

    class << self
      def last(wanted)
        wanted.split(/[#.]|::/).last || wanted
      end

      # `Cart#add`, `Cart.add` and `Cart::add` all do, for the defining class or one that has the method from it.
      def called?(wanted, name, owner, receiver)
        return false unless last(wanted) == name
        return true if owns?(wanted, owner)

        heirs = Real::ANCESTORS.bind_call(Real::CLASS.bind_call(receiver))
        return true if heirs.any? { |heir| owns?(wanted, heir) && Real::INHERITS.bind_call(heir, owner) }

        Module === receiver && Real::ANCESTORS.bind_call(receiver).any? do |heir|
          owns?(wanted, heir) && Real::INHERITS.bind_call(Real::SINGLETON.bind_call(heir), owner)
        end
      end

      # Why calls of `wanted` may have passed unseen. The block says whether compiled code was watched.
      def gaps(wanted, is_bound, &is_watched)
        name = last(wanted)
        found = name == wanted ? bare(name, is_bound) : qualified(wanted, name)
        found.filter_map { |title, method| gap(title, method, name, &is_watched) }.uniq.first(MAX_GAPS)
      end

      private

      def owns?(wanted, owner)
        name = Real::NAME.bind_call(owner) or return false
        qualifier = wanted.delete_suffix(last(wanted)).gsub(/[#.]/, '::').delete_suffix('::').delete_prefix('::')
        "::#{name}".end_with?("::#{qualifier}")
      end

      # Each module as itself and as its singleton, with what goes before the name of a method there.
      def sides
        ObjectSpace.each_object(Module).flat_map do |owner|
          next [] if owner.singleton_class?

          title = Values.name_of(owner)
          [[owner, owner, "#{title}#"], [owner, Real::SINGLETON.bind_call(owner), "#{title}."]]
        end
      end

      def qualified(wanted, name)
        named = sides.select { |owner, _, _| owns?(wanted, owner) }
        found = methods_in(named, name, true)
        found.any? ? found : methods_in(named, 'method_missing', true).select { |_, method| method.source_location }
      end

      # A bare name means the user's own methods, if there are any.
      def bare(name, is_bound)
        all = sides
        found = methods_in(all, name, false)
        own = found.select { |_, method| users?(method) }
        return own if is_bound || own.any?

        found.any? ? found : methods_in(all, 'method_missing', false).select { |_, method| users?(method) }
      end

      def methods_in(sides, name, inherit)
        sides.filter_map do |_, side, title|
          ["#{title}#{name}", Real::INSTANCE_METHOD.bind_call(side, name)] if Real.defines?(side, name, inherit)
        end
      end

      # The members of a Struct have no place of their own.
      def users?(method)
        file = method.source_location&.first
        return Frames.user?(file) if file
        return false unless Real::INHERITS.bind_call(method.owner, Struct) && !Struct.equal?(method.owner)

        name = Real::NAME.bind_call(method.owner)
        !name || Frames.user?(Object.const_source_location(name)&.first)
      rescue NameError
        true
      end

      def gap(title, method, name)
        iseq = RubyVM::InstructionSequence.of(method)
        if method.name.to_s != name
          "calls that #{title} answers were not seen: name that method itself"
        elsif iseq && Frames.method?(iseq) && iseq.base_label != name
          "#{title} is an alias, so its calls were not seen: name #{title.delete_suffix(name)}#{iseq.base_label}"
        elsif iseq && Frames.method?(iseq) && Frames.file_of(iseq)
          "#{title} is a library's, so its calls were not seen: name it with its class" unless yield(iseq)
        else
          origin = iseq || users?(method) || method.source_location ? 'is generated, with no `def` in a file' : 'is built in'
          "#{title} #{origin}, so its calls cannot be seen: probe a line that calls it"
        end
      end
    end
  end
end
